import { closeSync, existsSync, fdatasync, openSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { jsonLine } from "../support/lines.js";
import { Secrets } from "../support/secrets.js";
import type { JournalEvent } from "./events.js";
import { JOURNAL_FILE } from "./location.js";
import { maskNames } from "./masking.js";
import { seal } from "./sealed.js";
import { syncPath } from "./values.js";

const datasync = promisify(fdatasync);

/** The one writer of a run's journal. After a failed write it takes nothing more, so only the last line can be torn. */
export class JournalWriter {
  private readonly fd: number;
  private unwritten = "";
  private failure?: unknown;
  private syncing: Promise<void> = Promise.resolve();
  private nextSync?: Promise<void>;

  /** The journal appears with all of `opening` or not at all: half of what a resume carries would be paid for again. */
  constructor(
    private readonly runDir: string,
    opening: JournalEvent[],
    private readonly secrets: Secrets = new Secrets([]),
  ) {
    const path = join(runDir, JOURNAL_FILE);
    this.fd = openSync(`${path}.partial`, "ax");
    writeFileSync(this.fd, opening.map((event) => this.lineOf(event)).join(""));
    for (const name of [`${path}.partial`, join(runDir, "values")].filter(existsSync)) syncPath(name);
    renameSync(`${path}.partial`, path);
    syncPath(runDir);
    syncPath(dirname(runDir));
  }

  append(event: JournalEvent): void {
    this.unwritten += this.lineOf(event);
  }

  private lineOf(event: JournalEvent): string {
    const masked = maskNames(event, this.secrets);
    return jsonLine(masked === event ? event : { ...masked, sealed: seal(this.runDir, event) });
  }

  /** Hands what was appended to the system. From here it survives the process, but not yet the machine. */
  flush(): void {
    const text = this.unwritten;
    this.unwritten = "";
    if (this.failure) throw this.failure;
    try {
      if (text) writeFileSync(this.fd, text);
    } catch (error) {
      this.failure = error;
      throw error;
    }
  }

  /** Resolves when all that was appended is on disk. Those who ask while a sync is under way share the next one. */
  sync(): Promise<void> {
    this.nextSync ??= this.syncing.then(() => {
      this.syncing = this.nextSync ?? this.syncing;
      this.nextSync = undefined;
      this.flush();
      return datasync(this.fd);
    });
    return this.nextSync;
  }

  async close(): Promise<void> {
    try {
      await this.sync();
    } finally {
      this.failure ??= new Error("the journal is closed");
      closeSync(this.fd);
    }
  }
}
