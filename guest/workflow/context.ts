import type { Executor } from "../executors/executor.js";
import type { Source } from "../isolate/source.js";
import type { JsonObject } from "../support/json.js";
import type { AnswerSheet } from "./calls/answer-sheet.js";
import type { RunHost } from "./hosts/run-host.js";
import type { Memory } from "./memory/memory.js";
import type { RunOptions } from "./options.js";
import type { Recorder } from "./recorder.js";
import type { ResumeRequest } from "./request.js";
import type { RunLog } from "./run-log.js";
import type { PreludeContext, Script, ScriptLookup } from "./script/dialect.js";
import type { ServiceData } from "./service-data.js";
import type { CodeRecord } from "./snapshots/code-record.js";
import type { Checkouts } from "./worktrees/checkouts.js";
import type { Worktrees } from "./worktrees/worktrees.js";

/** What the engine needs of the dialects. It knows none of them. */
export interface Formats {
  /** The folders of a project in which any dialect's runs leave reports. */
  reportFolders: string[];
  /** Returns the file that a path means, which may be a built-in workflow. */
  locate(path: string): string;
  /** Checks a workflow and makes its code, which registers it with the kernel under `id`. */
  readScript(source: Source, from: ScriptLookup, dialect?: string, id?: number): Promise<Script>;
  /** Resolves to the variables whose values a script's dialect masks. They are needed before its `args` are stored. */
  redactedIn(source: Source, roots: string[], options: RunOptions): Promise<string[]>;
  /** Resolves to the tools below some folders, by id. */
  findTools(roots: string[]): Promise<Map<string, ToolDefinition>>;
  readTools(files: string[]): Promise<Map<string, ToolDefinition>>;
}

export interface ToolDefinition {
  id: string;
  description: string;
  file: string;
  /** This is a hash of the file's text, so that an edited tool runs again. */
  hash: string;
  inputSchema: JsonObject;
  outputSchema?: JsonObject;
  defaultTimeoutMs?: number;
  cacheable?: boolean;
}

/** A run whose journal has begun. */
export interface OpenRun extends PreludeContext {
  host: RunHost;
  formats: Formats;
  recorder: Recorder;
  log: RunLog;
  code: CodeRecord;
  checkouts: Checkouts;
  resume?: ResumeRequest;
  /** The system prompt of the compose file's agent. */
  systemPrompt: string;
}

/** A run whose script is loaded. Nothing in it changes from here on. */
export interface RunBase extends OpenRun {
  script: Script;
  executor: Executor;
  /** These two are read when a call first needs them. */
  tools(): Promise<Map<string, ToolDefinition>>;
  answerSheet(): Promise<AnswerSheet | undefined>;
}

/** What the calls of a run share. The parts below start afresh whenever the script does. */
export interface RunContext extends RunBase {
  worktrees: Worktrees;
  serviceData: ServiceData;
  memory: Memory;
  /** How many comments without a `key` each issue has had. */
  commentCounts: Map<number, number>;
  /** How many cached calls of each content have been asked for. */
  voteCounts: Map<string, number>;
}
