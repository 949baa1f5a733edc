import { appendFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { type JournalEvent, loadValue, type RunState } from "../journal/index.js";
import { writeFiles } from "../support/index.js";
import type { EndedRun, Follower } from "../workflow/index.js";

export const isoTime = (at: number | undefined): string | undefined =>
  at === undefined ? at : new Date(at).toISOString();

/** Another system's folder for a run, kept up to date from the journal. A failure to write it costs the run nothing. */
export abstract class RunFolder implements Follower {
  private failure?: unknown;

  constructor(
    protected readonly runDir: string,
    protected readonly run: RunState,
  ) {}

  protected abstract get dir(): string;
  protected abstract write(event: JournalEvent): void;
  /** Writes what only the end can tell, and may give a line for the log. */
  protected abstract finish(ended: EndedRun): string | undefined;

  take(event: JournalEvent): void {
    this.guarded(() => this.write(event));
  }

  stop(): void {}

  end(ended: EndedRun): string | undefined {
    this.write({ ...ended.last, n: 0, at: Date.now() });
    const line = this.finish(ended);
    if (this.failure) throw this.failure;
    return line;
  }

  protected guarded(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.failure ??= error;
    }
  }

  protected script(): string {
    const stored = this.run.header?.script;
    return stored ? String(loadValue(this.runDir, stored)) : "";
  }

  protected append(name: string, lines: object[]): void {
    if (lines.length > 0)
      appendFileSync(join(this.dir, name), lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  }

  /** Whoever watches the file never sees half of it. */
  protected replace(name: string, value: object): void {
    writeFiles(this.dir, { [`${name}.tmp`]: value });
    renameSync(join(this.dir, `${name}.tmp`), join(this.dir, name));
  }
}
