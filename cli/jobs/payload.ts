import { UserError } from "../../guest/support/errors.js";
import { parseJson } from "../../guest/support/json.js";
import { MB, readText } from "../../guest/support/text.js";

const MAX_BYTES = 4 * MB;

/** The JSON text that `--payload` gives: itself, or `@FILE`, or `-` for standard input. */
export async function readPayload(given: string | undefined): Promise<string | undefined> {
  if (given === undefined) return undefined;
  const file = given.startsWith("@") ? given.slice(1) : undefined;
  const text =
    file === undefined ? (given === "-" ? await readInput() : given) : readText(file, "the payload", MAX_BYTES);
  parseJson(text, file ?? "--payload");
  return text;
}

async function readInput(): Promise<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let text = "";
  for await (const chunk of process.stdin) {
    text += decoder.decode(chunk, { stream: true });
    if (text.length > MAX_BYTES) throw new UserError(`the payload is larger than ${MAX_BYTES / MB} MB`);
  }
  return text + decoder.decode();
}
