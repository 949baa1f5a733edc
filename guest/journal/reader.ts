import { closeSync, fstatSync, readSync, statSync } from "node:fs";
import { join } from "node:path";
import { messageOf, UserError } from "../support/errors.js";
import { EXIT } from "../support/index.js";
import { isObject, isTooDeep, type Json, MAX_JSON_DEPTH } from "../support/json.js";
import { LineSplitter } from "../support/lines.js";
import { MB } from "../support/text.js";
import { JOURNAL_VERSION, type JournalEvent, journalEvent, type RunHeader } from "./events.js";
import { emptyRun, fold, type RunState } from "./fold.js";
import { JOURNAL_FILE } from "./location.js";
import { openRunFile } from "./run-file.js";
import { unsealIfAble } from "./sealed.js";
import { upgradeEvent } from "./upgrade.js";

export const MAX_JOURNAL_BYTES = 1024 * MB;
const MAX_LINE_BYTES = 4 * MB;
const SLICE_BYTES = 65_536;
/** A stored value may be as deep as any other, and sits this far inside its line. */
const ENVELOPE_DEPTH = 5;

/** Follows a journal as it grows. A last line with no end is left unread: it is torn, or still being written. */
export class JournalReader {
  readonly run: RunState = emptyRun();
  private readonly splitter = new LineSplitter(MAX_LINE_BYTES);
  private offset = 0;
  private lineCount = 0;

  /** `allowance` judges a run whose journal is too old to hold its verdict. */
  constructor(
    readonly runDir: string,
    private readonly allowance?: string | number,
  ) {}

  /** Folds what is new into `run`. `onEvent` sees the run as it stood after that event. */
  read(onEvent?: (event: JournalEvent) => void): RunState {
    this.readUpTo(Infinity, onEvent);
    return this.run;
  }

  /** Reads so little that a process with other work is not held up. Returns whether there may be more. */
  readSlice(onEvent?: (event: JournalEvent) => void): boolean {
    return this.readUpTo(this.offset + SLICE_BYTES, onEvent);
  }

  private readUpTo(limit: number, onEvent?: (event: JournalEvent) => void): boolean {
    this.withFile((fd, size) => {
      while (this.offset < Math.min(size, limit)) {
        for (const line of this.guarded(() => this.nextLines(fd, size))) {
          const event = this.guarded(() => this.take(line));
          onEvent?.(event);
        }
      }
    });
    return this.offset >= limit;
  }

  /** Reads no further than the first line. The reader is of no other use after that. */
  readHeader(): RunHeader {
    return this.withFile((fd, size) => {
      while (!this.run.header && this.offset < size) {
        const [line] = this.guarded(() => this.nextLines(fd, Math.min(size, this.offset + 4096)));
        if (line) this.guarded(() => this.take(line));
      }
    });
  }

  private withFile(read: (fd: number, size: number) => void): RunHeader {
    const fd = this.guarded(() => openRunFile(this.runDir, JOURNAL_FILE));
    try {
      read(fd, fstatSync(fd).size);
    } finally {
      closeSync(fd);
    }
    if (!this.run.header) throw this.damaged("it has no first line");
    return this.run.header;
  }

  hasGrown(): boolean {
    return statSync(join(this.runDir, JOURNAL_FILE), { throwIfNoEntry: false })?.size !== this.offset;
  }

  private nextLines(fd: number, size: number): string[] {
    if (size > MAX_JOURNAL_BYTES) throw new Error(`the file is larger than ${MAX_JOURNAL_BYTES / MB} MB`);
    const chunk = Buffer.allocUnsafe(Math.min(SLICE_BYTES, size - this.offset));
    const count = readSync(fd, chunk, 0, chunk.length, this.offset);
    if (count === 0) throw new Error("the file was cut short while it was read");
    this.offset += count;
    return this.splitter.push(chunk.subarray(0, count));
  }

  private take(line: string): JournalEvent {
    const value: Json = JSON.parse(line);
    if (this.lineCount === 0 && isObject(value) && Number(value.version) > JOURNAL_VERSION) {
      const path = join(this.runDir, JOURNAL_FILE);
      throw new UserError(
        `${path} has format version ${Number(value.version)}, which needs a newer agent-compose`,
        EXIT.failed,
      );
    }
    const isOld = isObject(value) && (this.run.header?.version ?? JOURNAL_VERSION) < JOURNAL_VERSION;
    const event = checked(isOld ? (upgradeEvent(value, this.run, this.allowance) as Json) : value, line);
    if (event.n !== this.lineCount + 1) throw new Error(`it is numbered ${event.n}, so lines are missing or repeated`);
    if ((event.type === "run_started") !== (event.n === 1)) throw new Error("a run starts once, on the first line");
    // The run gets the true names of files and keys. Whoever follows the events gets them as they were written.
    const whole = "sealed" in event ? unsealIfAble(this.runDir, event.sealed) : undefined;
    fold(this.run, whole === undefined ? event : checked(whole, JSON.stringify(whole)), event);
    this.lineCount++;
    return event;
  }

  private guarded<T>(step: () => T): T {
    try {
      return step();
    } catch (error) {
      throw error instanceof UserError ? error : this.damaged(messageOf(error));
    }
  }

  private damaged(why: string): UserError {
    return new UserError(
      `${join(this.runDir, JOURNAL_FILE)} is damaged at line ${this.lineCount + 1}: ${why}`,
      EXIT.failed,
    );
  }
}

/** `value` is what `line` parses to. Fields that the schema lacks pass, so that a later release can add some. */
function checked(value: Json, line: string): JournalEvent {
  // A level takes two characters, so most lines are too short to be too deep.
  if (line.length > 2 * MAX_JSON_DEPTH && isTooDeep(value, -ENVELOPE_DEPTH))
    throw new Error(`it is nested more than ${MAX_JSON_DEPTH} levels deep`);
  const [issue] = journalEvent.safeParse(value).error?.issues ?? [];
  if (!issue) return value as JournalEvent;
  if (!isObject(value) || issue.path[0] === "type") throw new Error("it is not a journal event");
  throw new Error(
    `${[value.type, ...issue.path].join(".")} ${issue.code === "invalid_type" ? `is not a ${issue.expected}` : issue.message}`,
  );
}

export function readRun(runDir: string): RunState {
  return new JournalReader(runDir).read();
}
