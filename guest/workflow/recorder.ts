import type { EventBody, JournalEvent, Stored } from "../journal/events.js";
import { emptyRun, fold, type RunState } from "../journal/fold.js";
import { loadUnmasked, storeMasked } from "../journal/index.js";
import { maskEvent } from "../journal/masking.js";
import { JournalWriter } from "../journal/writer.js";
import type { Json } from "../support/json.js";
import type { Secrets } from "../support/secrets.js";
import { tickOf } from "./resume/ticks.js";

const MOST_UNWRITTEN_LINES = 256;

export type EventListener = (event: JournalEvent, run: RunState) => void;

/** Turns what happens in a run into its journal, its state and its listener's events, in one order. */
export class Recorder {
  readonly run: RunState = emptyRun();
  /** Set by whoever can end the run. */
  onWriteFailure: (error: unknown) => void = () => {};
  private readonly writer?: JournalWriter;
  private lineCount = 0;
  private flushScheduled = false;

  /** With `dryRun`, `runDir` is that of the resumed run, and is only read. */
  constructor(
    readonly runDir: string,
    opening: EventBody[],
    private readonly listener: EventListener,
    readonly dryRun: boolean,
    readonly secrets: Secrets,
  ) {
    const events = opening.map((body) => this.stamp(body));
    if (!dryRun) this.writer = new JournalWriter(runDir, events);
    for (const event of events) this.publish(event);
  }

  /** Now. */
  get tick(): number {
    return tickOf(this.run.header?.generation ?? 0, this.lineCount);
  }

  emit(body: EventBody): void {
    const event = this.stamp(body);
    this.writer?.append(event);
    // Nobody may hear of a result that killing this process would lose.
    if (body.type === "call_ended" || event.n % MOST_UNWRITTEN_LINES === 0) this.flush();
    else if (!this.flushScheduled) {
      this.flushScheduled = true;
      setImmediate(() => this.flush());
    }
    this.publish(event);
  }

  store(value: Json): Stored {
    return this.writer ? storeMasked(this.runDir, value, this.secrets) : { json: this.secrets.maskValue(value) };
  }

  /** For the script, which gets what was there before masking. */
  load(stored: Stored): Json {
    return loadUnmasked(this.runDir, stored);
  }

  async sync(): Promise<void> {
    await this.writer?.sync();
  }

  /** Writes the last line. A run whose end cannot be written has not completed, whatever its script returned. */
  async end(body: EventBody & { type: "run_ended" }, onFailure: (error: unknown) => typeof body): Promise<void> {
    let event = this.stamp(body);
    try {
      this.writer?.append(event);
      await this.writer?.close();
    } catch (error) {
      if (body.status === "completed") event = { ...onFailure(error), n: event.n, at: event.at };
    }
    this.publish(event);
  }

  private stamp(body: EventBody): JournalEvent {
    return { n: ++this.lineCount, at: Date.now(), ...maskEvent(body, this.secrets) };
  }

  private publish(event: JournalEvent): void {
    fold(this.run, event);
    this.listener(event, this.run);
  }

  private flush(): void {
    this.flushScheduled = false;
    try {
      this.writer?.flush();
    } catch (error) {
      this.onWriteFailure(error);
    }
  }
}
