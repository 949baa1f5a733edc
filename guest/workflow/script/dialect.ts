import { join, relative, resolve } from "node:path";
import type { Program } from "acorn";
import type MagicString from "magic-string";
import type { Source } from "../../isolate/source.js";
import type { Compiled } from "../../isolate/transform.js";
import type { EventBody, JournalEvent, Meta, RunHeader } from "../../journal/events.js";
import type { RunState } from "../../journal/fold.js";
import { isInside } from "../../support/index.js";
import type { Json, JsonObject } from "../../support/json.js";
import type { ResolvedOptions, RunOptions } from "../options.js";
import type { Read } from "./readings.js";

/** The name under which a script's transformed code finds the kernel's hooks. */
export const HOOKS = "__hooks";

export interface ParsedScript {
  meta: Meta;
  /** The names that the prelude supplies. A script may declare them again. */
  globals: string[];
  /** Edits that turn the text into the body of an async function. */
  body: MagicString;
  /** The child workflows that it names in so many words, as `findChild` takes them. */
  children: Json[];
  /** Other files that it needs, beside those in its dialect's `folders`. */
  companions?: string[];
  /** The folders in which its runs leave files. */
  reports?: string[];
  /** The caller's options with the file's own defaults, for a run that starts from it. */
  options?: RunOptions;
  /** The models that its calls will use, where that is known before it runs. */
  models?: string[];
  /** The providers that it names. `undefined` stands for the run's own. */
  providers?: (string | undefined)[];
  warnings?: string[];
  /** What `validate` says of it: `summary` to people, and `facts` to programs. */
  summary?: string;
  facts?: JsonObject;
  /** Keeps files up to date while a run that started from it goes on. */
  follow?(runDir: string, run: RunState): Promise<Follower>;
  /** Writes the files that a run which started from it leaves behind, and may give a line for the log. */
  writeReports?(ended: EndedRun): Promise<string | undefined>;
}

export interface Follower {
  take(event: JournalEvent): void;
  stop(): void;
}

export interface EndedRun {
  /** Its last event is not folded in yet. */
  run: RunState;
  runDir: string;
  last: EventBody & { type: "run_ended" };
}

/** Where a script looks for what it names. */
export interface ScriptLookup {
  /** The project's folder and the workspace. */
  roots: string[];
  options: RunOptions;
  stateRoot?: string;
  /** The script's own path, if it is a file. */
  file?: string;
  args?: Json;
  /** Only the file itself is checked, and not what it names. */
  alone?: boolean;
  /** This is absent where the script is only checked. */
  read?: Read;
}

/** What a dialect is told of the run that it is part of. */
export interface PreludeContext {
  header: RunHeader;
  /** The options as the caller gave them. */
  asked: RunOptions;
  options: ResolvedOptions;
  stateRoot: string;
  read: Read;
  /** Makes a folder for the run's reports. */
  makeReportFolder(path: string): void;
  /** Adds a warning to the run's log, once. */
  warn(message: string): void;
}

/** Returns the folders below which a run looks for child workflows, tools and roles, in order. */
export function rootsOf({ header, options }: PreludeContext): string[] {
  return options.projectDir ? [options.projectDir, header.workspace] : [header.workspace];
}

export function lookupOf(context: PreludeContext, file?: string): ScriptLookup {
  const { asked, stateRoot, read } = context;
  return { roots: rootsOf(context), options: asked, stateRoot, file, read };
}

export interface Script extends Compiled, Omit<ParsedScript, "body" | "globals"> {
  dialect: Dialect;
}

export type Found = { file: string; dialect?: string } | { text: string };

/** A workflow file format: it reads a file, and supplies a prelude over the kernel's operations. */
export interface Dialect {
  name: string;
  /** This is set where a budget counts only the tokens that models write. */
  budgetOf?: "output";
  /** The folders of a project that its scripts can draw on. They are sent into a sandbox with them. */
  folders: string[];
  /** Throws a `SourceError` for a script that must not run. `program` is its syntax tree, if it was needed already. */
  parse(source: Source, from: ScriptLookup, program?: Program): ParsedScript | Promise<ParsedScript>;
  /** Returns the variables whose values its runs mask, beside those that the caller names. It does not throw. */
  redacted?(from: ScriptLookup): string[];
  /** Resolves to the text of a `(kernel, config, ask) => ScriptRunner` function, and its `config`. */
  prelude(context: PreludeContext): Prelude | Promise<Prelude>;
  /** Resolves to the file or text that a script means when it starts a child workflow. */
  findChild?(reference: Json, from: ScriptLookup): Found | Promise<Found>;
}

export interface Prelude {
  code: string;
  config: Json;
  /** Answers the prelude's third argument, a function, at once. An error is thrown there, with its `code`. */
  answer?(question: never): unknown;
}

/** Returns the paths of a script and of all that it draws on. A sandbox may have each twice: as sent, and in its workspace. */
export function ownFilesOf(
  { dialect, companions = [], reports = [] }: Script,
  path: string | undefined,
  context: PreludeContext,
): string[] {
  const { projectDir } = context.options;
  const paths = [
    path ?? [],
    companions,
    reports,
    rootsOf(context).flatMap((root) => dialect.folders.map((folder) => join(root, folder))),
  ].flat();
  const sent = projectDir
    ? paths.filter((one) => isInside(projectDir, one)).map((one) => relative(projectDir, one))
    : [];
  return [...paths, ...sent].map((one) => resolve(context.header.workspace, one));
}
