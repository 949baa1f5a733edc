import type { Source } from "../isolate/index.js";
import { orBuiltIn } from "../reviews/built-in.js";
import type { Formats } from "../workflow/context.js";
import type { RunOptions } from "../workflow/index.js";
import { dialectOfSource } from "./detect.js";
import { readScript } from "./read-script.js";
import { dialectNamed } from "./registry.js";
import { findTools, readTools } from "./tools/definitions.js";

async function redactedIn(source: Source, roots: string[], options: RunOptions): Promise<string[]> {
  const name = options.dialect ?? (await dialectOfSource(source));
  // A name that is wrong is reported when the script is read.
  const dialect = name === undefined ? undefined : await dialectNamed(name).catch(() => undefined);
  return dialect?.redacted?.({ roots, options }) ?? [];
}

export const FORMATS: Formats = {
  reportFolders: [".codex-workflows", ".open-dynamic-workflow/runs"],
  locate: orBuiltIn,
  readScript,
  redactedIn,
  findTools,
  readTools,
};
