import { RunFault } from "../journal/faults.js";
import { isTooDeep, MAX_JSON_DEPTH } from "../support/json.js";
import { clip, MB } from "../support/text.js";
import { MAX_LABEL_LENGTH, MAX_LOG_BYTES, MAX_LOG_LENGTH, MAX_LOG_LINES, MAX_NOTES } from "./limits.js";
import type { Recorder } from "./recorder.js";
import type { Message } from "./script/kernel.js";

/** Records what a script says, within bounds, so that a loop cannot fill the disk. */
export class RunLog {
  private lines = 0;
  private bytes = 0;
  private notes = 0;
  private readonly warned = new Set<string>();

  constructor(private readonly recorder: Recorder) {}

  get isFull(): boolean {
    return this.lines >= MAX_LOG_LINES || this.bytes >= MAX_LOG_BYTES;
  }

  take(message: Message & { op: "phase" | "log" | "branch_failed" }): void {
    if (this.isFull) {
      throw new RunFault("log-cap", `the script logged more than ${MAX_LOG_LINES} lines or ${MAX_LOG_BYTES / MB} MB`);
    }
    this.lines++;
    if (message.op === "phase") {
      this.recorder.emit({ type: "phase", title: clip(message.title, MAX_LABEL_LENGTH) });
    } else if (message.op === "log") {
      const text = clip(message.message, MAX_LOG_LENGTH);
      this.bytes += text.length;
      this.recorder.emit({ type: "log", message: text, level: message.level });
    } else {
      this.recorder.emit({
        type: "branch_failed",
        scope: message.scope,
        error: message.error,
        counted: message.counted,
        handled: message.handled,
      });
    }
  }

  note({ kind, value }: Message & { op: "note" }): void {
    if (isTooDeep(value)) throw new RunFault("too-deep", `a value is nested more than ${MAX_JSON_DEPTH} levels deep`);
    if (++this.notes > MAX_NOTES) throw new RunFault("log-cap", `the script took more than ${MAX_NOTES} steps`);
    this.recorder.emit({ type: "note", kind, value: this.recorder.store(value) });
  }

  warnOnce(message: string): void {
    if (this.warned.has(message)) return;
    this.warned.add(message);
    this.take({ op: "log", level: "warn", message });
  }
}
