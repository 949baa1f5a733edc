import type { EventBody, JournalEvent } from "../journal/index.js";
import { messageOf } from "../support/index.js";
import type { Recorder } from "./recorder.js";
import type { Follower, Script } from "./script/dialect.js";

/** Keeps the files that a script's dialect writes about its run. */
export class Reports {
  private follower?: Follower;

  /** Starts to keep them up to date, unless that has begun already. */
  async follow(script: Script, { runDir, run }: Recorder): Promise<void> {
    this.follower ??= await script.follow?.(runDir, run);
  }

  take(event: JournalEvent): void {
    this.follower?.take(event);
  }

  /** Reports are made from the journal, so the run has lost nothing if they cannot be written. */
  async finish(script: Script | undefined, recorder: Recorder, last: EventBody & { type: "run_ended" }): Promise<void> {
    this.follower?.stop();
    this.follower = undefined;
    if (!script?.writeReports) return;
    try {
      await recorder.sync();
      const message = await script.writeReports({ run: recorder.run, runDir: recorder.runDir, last });
      if (message) recorder.emit({ type: "log", message });
    } catch (error) {
      recorder.emit({ type: "log", level: "warn", message: `cannot write the run's reports: ${messageOf(error)}` });
    }
  }
}
