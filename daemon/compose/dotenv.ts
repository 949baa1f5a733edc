import { isDeepStrictEqual } from "node:util";
import { parse } from "dotenv";
import { readText, UserError } from "../../guest/support/index.js";

/** In Docker Compose a comment starts after white space, or right after a quoted value. The library starts one at any `#`. */
const HASH_IN_WORD = /(?<=\S)(?<!=\s*(?:"[^"\n]*"|'[^'\n]*'))#/g;
const HIDDEN_HASH = "\0";

/** Reads a dotenv file. A `$` stays as it is typed. The error for a line that sets nothing does not quote it, since it may be a key. */
export function readDotenv(file: string): Record<string, string> {
  const lines = readText(file, "the env file")
    .replace(HASH_IN_WORD, HIDDEN_HASH)
    .split(/\r\n?|\n/);
  const values = parse(lines.join("\n"));
  const isLost = (line: string, at: number): boolean =>
    /^\s*[^\s#]/.test(line) &&
    Object.keys(parse(line)).length === 0 &&
    // A name alone asks for the environment's value, which wins anyway.
    !Object.hasOwn(process.env, line.replace(/^\s*export\s/, "").trim()) &&
    isDeepStrictEqual(parse(lines.toSpliced(at, 1).join("\n")), values);
  const lost = lines.findIndex(isLost);
  if (lost >= 0)
    throw new UserError(`${file}:${lost + 1}: this line sets nothing: write NAME=value, or start it with #`);
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.replaceAll(HIDDEN_HASH, "#")]));
}
