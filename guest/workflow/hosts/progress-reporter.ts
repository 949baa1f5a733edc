import type { Park, RunState } from "../../journal/index.js";
import type { DaemonClient } from "./daemon-client.js";
import type { RunWatcher } from "./run-host.js";

/** This is long enough for a script to ask for its next call, so that the gap between two is not taken for a wait. */
const SETTLE_MS = 200;
const LAST_WORD_MS = 2000;

/** What the daemon has to know of a run that is getting nowhere. */
export interface RunProgress {
  /** The calls that wait for a person, if the run has nothing else to do. */
  idleOn: number[];
  /** Calls that asked a person, and were stopped without an answer. */
  dropped: number[];
  parked: (Park & { provider: string })[];
}

function progressOf(run: RunState): RunProgress {
  const open = run.calls.filter(({ status }) => ["queued", "running", "waiting"].includes(status));
  return {
    idleOn: open.length === run.waitingCount ? open.map(({ index }) => index) : [],
    dropped: run.calls.flatMap(({ index, question, result }) => (question && result?.error ? index : [])),
    parked: [...run.parked].map(([provider, park]) => ({ provider, ...park })),
  };
}

/** Tells the daemon when a run parks or waits for a person, and when that is over. Other runs cost it nothing. */
export class ProgressReporter implements RunWatcher {
  private readonly closed = new AbortController();
  private timer?: NodeJS.Timeout;
  private sending: Promise<unknown> = Promise.resolve();
  private wasHeld = false;
  private run?: RunState;

  constructor(private readonly daemon: DaemonClient) {}

  take(run: RunState): void {
    this.run = run;
    this.wasHeld ||= run.waitingCount > 0 || run.parked.size > 0;
    if (this.wasHeld) this.timer ??= setTimeout(() => this.send(run), SETTLE_MS);
  }

  /** This does not wait for a daemon that is away. The last report of a run that was set aside stays true. */
  async close(): Promise<void> {
    const { run } = this;
    clearTimeout(this.timer);
    if (run && this.wasHeld && !run.setAside) this.send(run);
    const limit = setTimeout(() => this.closed.abort(), LAST_WORD_MS);
    await this.sending;
    clearTimeout(limit);
  }

  private send(run: RunState): void {
    this.timer = undefined;
    this.sending = this.sending
      .then(() => {
        this.wasHeld = run.waitingCount > 0 || run.parked.size > 0;
        if (run.setAside) return undefined;
        return this.daemon.ask("standing", { runId: String(run.header?.runId) }, progressOf(run), this.closed);
      })
      .catch(() => undefined); // Its job is over, so nobody is left to tell.
  }
}
