import type { Executor } from "../executors/executor.js";
import type { Source } from "../isolate/source.js";
import type { JsonObject } from "../support/json.js";
import type { Memory } from "./memory/memory.js";
import type { RunOptions } from "./options.js";
import type { PreludeContext, Script, Surroundings } from "./script/dialect.js";
import type { CodeRecord } from "./snapshots/code-record.js";
import type { Worktrees } from "./worktrees/worktrees.js";

/** What the engine needs of the dialects. It knows none of them. */
export interface Formats {
  /** The folders of a project in which any dialect's runs leave reports. */
  reportFolders: string[];
  /** The file that a path means, which may be a built-in workflow. */
  locate(path: string): string;
  /** Checks a workflow and makes its code, which registers it with the kernel under `id`. */
  readScript(source: Source, from: Surroundings, dialect?: string, id?: number): Promise<Script>;
  /** The variables whose values a script's dialect masks. They are needed before its `args` are stored. */
  redactedIn(source: Source, roots: string[], options: RunOptions): Promise<string[]>;
  /** The tools below some folders, by id. */
  findTools(roots: string[]): Promise<Map<string, ToolDefinition>>;
  readTools(files: string[]): Promise<Map<string, ToolDefinition>>;
}

export interface ToolDefinition {
  id: string;
  description: string;
  file: string;
  /** Of the file's text, so that an edited tool runs again. */
  hash: string;
  inputSchema: JsonObject;
  outputSchema?: JsonObject;
  defaultTimeoutMs?: number;
  cacheable?: boolean;
}

/** What every call of a run has in common. */
export interface RunContext extends PreludeContext {
  formats: Formats;
  /** The compose agent's own. */
  systemPrompt: string;
  executor: Executor;
  code: CodeRecord;
  worktrees: Worktrees;
  memory: Memory;
  /** Made anew each time that the script starts. */
  pass: { workflow: string };
  /** Whether the user has asked for a call to be paid for anew. */
  isAfresh(key: string): boolean;
  /** The calls that this resume forces are being redone, with all that follows them. */
  redoes: boolean;
}
