import type { Source } from "../../isolate/source.js";
import { UserError } from "../../support/errors.js";
import { didYouMean } from "../../support/suggest.js";
import type { Dialect } from "./dialect.js";
import { claude, native } from "./native.js";

const DIALECTS: Dialect[] = [native, claude];

/** The dialect of one file. `chosen` is the user's word on it. */
export function dialectOf(source: Source, chosen?: string): Dialect {
  if (chosen === undefined) return /(^|\/)\.claude\/workflows\//.test(source.file) ? claude : native;
  const names = DIALECTS.map(({ name }) => name);
  const dialect = DIALECTS.find(({ name }) => name === chosen.toLowerCase());
  if (!dialect)
    throw new UserError(`unknown dialect "${chosen}" (known: ${names.join(", ")}).${didYouMean(chosen, names)}`);
  return dialect;
}
