import { isUtf8 } from "node:buffer";
import { keepDigits, MB, parseJson, readBody, readText, UserError } from "../../../guest/support/index.js";

const MAX_BYTES = 4 * MB;

/** The JSON text that `--payload` gives: itself, or `@FILE`, or `-` for standard input. */
export async function readPayload(given: string | undefined): Promise<string | undefined> {
  if (given === undefined) return undefined;
  const file = given.startsWith("@") ? given.slice(1) : undefined;
  const text =
    file === undefined ? (given === "-" ? await readInput() : given) : readText(file, "the payload", MAX_BYTES);
  parseJson(text, file ?? "--payload");
  return keepDigits(text);
}

async function readInput(): Promise<string> {
  const bytes = await readBody(process.stdin, MAX_BYTES);
  if (!bytes) throw new UserError(`the payload is larger than ${MAX_BYTES / MB} MB`);
  if (!isUtf8(bytes)) throw new UserError("the payload on standard input is not UTF-8 text");
  return new TextDecoder().decode(bytes);
}

export const PAYLOAD = "any JSON value, or @FILE, or - for standard input";
