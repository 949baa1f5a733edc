import type { EventBody, JournalEvent, Stored } from "../journal/events.js";
import { emptyRun, fold, type RunState } from "../journal/fold.js";
import type { JournalWriter } from "../journal/index.js";
import { failureOf, loadUnmasked, tickOf } from "../journal/index.js";
import { maskNames, maskTexts } from "../journal/masking.js";
import type { Json } from "../support/json.js";
import type { Secrets } from "../support/secrets.js";

const MOST_UNWRITTEN_LINES = 256;

export type Journal = Pick<JournalWriter, "append" | "flush" | "sync" | "close">;

/** Where a run keeps what it records. */
export interface RunFolder {
  /** Stored values are read from here. */
  dir: string;
  /** Snapshots are written here. */
  codeDir: string;
  store(value: Json): Stored;
  startJournal(opening: JournalEvent[]): Journal;
  makeReportFolder(path: string): void;
}

export type EventListener = (event: JournalEvent, run: RunState) => void;

/** Turns what happens in a run into its journal, its state and its listener's events, in one order. */
export class Recorder {
  readonly run: RunState = emptyRun();
  readonly runDir: string;
  private readonly journal: Journal;
  private readonly breaking = new AbortController();
  private lineCount = 0;
  private flushScheduled = false;

  constructor(
    private readonly folder: Pick<RunFolder, "dir" | "store" | "startJournal">,
    opening: EventBody[],
    readonly secrets: Secrets,
    private readonly listener: EventListener,
  ) {
    this.runDir = folder.dir;
    const events = opening.map((body) => this.stamp(body));
    this.journal = folder.startJournal(events);
    for (const event of events) this.publish(event);
  }

  /** This aborts, with the error, when the journal cannot be written. */
  get broken(): AbortSignal {
    return this.breaking.signal;
  }

  /** The tick of the latest event. */
  get tick(): number {
    return tickOf(this.run.header?.generation ?? 0, this.lineCount);
  }

  emit(body: EventBody): void {
    const event = this.stamp(body);
    this.journal.append(event);
    // Nobody may hear of a result that killing this process would lose.
    if (body.type === "call_ended" || event.n % MOST_UNWRITTEN_LINES === 0) this.flush();
    else if (!this.flushScheduled) {
      this.flushScheduled = true;
      setImmediate(() => this.flush());
    }
    this.publish(event);
  }

  /** Writes events with one call to the system, so that killing this process leaves all of them or none. */
  emitTogether(bodies: EventBody[]): void {
    const events = bodies.map((body) => this.stamp(body));
    for (const event of events) this.journal.append(event);
    this.flush();
    for (const event of events) this.publish(event);
  }

  store(value: Json): Stored {
    return this.folder.store(value);
  }

  /** Returns a value as it was before masking. It is for the script alone. */
  load(stored: Stored): Json {
    return loadUnmasked(this.runDir, stored);
  }

  sync(): Promise<void> {
    return this.journal.sync();
  }

  /** Writes the last line. A run whose end cannot be written has not completed, whatever its script returned. */
  async end(body: EventBody & { type: "run_ended" }): Promise<void> {
    let event = this.stamp(body);
    try {
      this.journal.append(event);
      await this.journal.close();
    } catch (error) {
      if (body.status === "completed")
        event = { type: "run_ended", status: "failed", error: failureOf(error), n: event.n, at: event.at };
    }
    this.publish(event);
  }

  private stamp(body: EventBody): JournalEvent {
    return { n: ++this.lineCount, at: Date.now(), ...maskTexts(body, this.secrets) };
  }

  private publish(event: JournalEvent): void {
    const shown = maskNames(event, this.secrets);
    fold(this.run, event, shown);
    this.listener(shown, this.run);
  }

  private flush(): void {
    this.flushScheduled = false;
    try {
      this.journal.flush();
    } catch (error) {
      this.breaking.abort(error);
    }
  }
}
