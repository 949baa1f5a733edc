import MagicString from "magic-string";
import type { Source } from "../isolate/source.js";
import type { ParsedScript } from "../workflow/script/dialect.js";

/** The script for a file that is data: it only hands `data` to its prelude's `run`. */
export function runningData(source: Source, data: object): Pick<ParsedScript, "globals" | "body" | "children"> {
  const code = `return run(JSON.parse(${JSON.stringify(JSON.stringify(data))}));`;
  return { globals: ["run"], body: new MagicString(source.text).overwrite(0, source.text.length, code), children: [] };
}
