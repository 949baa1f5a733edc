import type MagicString from "magic-string";
import type { Source } from "../../isolate/source.js";
import type { Meta } from "../../journal/events.js";
import type { Json } from "../../support/json.js";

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
}

/** Where a script looks for what it names. */
export interface Surroundings {
  /** The project's folder and the workspace. */
  roots: string[];
  stateRoot?: string;
  /** The script's own path, if it is a file. */
  file?: string;
}

/** A workflow file format: it reads a file, and supplies a prelude over the kernel's operations. */
export interface Dialect {
  name: string;
  /** The folders of a project that its scripts can draw on. They are sent into a sandbox with them. */
  folders: string[];
  /** Throws a `SourceError` for a script that must not run. */
  parse(source: Source): ParsedScript;
  /** The text of a `(kernel, config) => ScriptRunner` function, and its `config`. */
  prelude(run: { workspace: string; tokenBudget: number }): { code: string; config: Json };
  /** The file or text that a script means when it starts a child workflow. */
  findChild(reference: Json, from: Surroundings): { file: string } | { text: string };
}
