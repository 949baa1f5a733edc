import { InvalidArgumentError } from "commander";
import type { Json } from "../../guest/support/index.js";
import { isObject, MB, parseJson, readText, UserError } from "../../guest/support/index.js";

export interface ArgsFlags {
  args?: string;
  arg?: Record<string, string>;
}

export function argsOf({ args, arg }: ArgsFlags): Json | undefined {
  const file = args?.startsWith("@") ? args.slice(1) : undefined;
  const text = file === undefined ? args : readText(file, "the args file", 16 * MB);
  const whole = text === undefined ? text : parseJson(text, file ?? "--args");
  if (!arg) return whole;
  if (whole !== undefined && !isObject(whole)) throw new UserError("--arg adds a key, so --args must be an object");
  return { ...whole, ...arg };
}

/** Parses one `--arg key=value`. Values stay text. */
export function keyAndValue(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = text.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("It must be KEY=VALUE.");
  return { ...earlier, [text.slice(0, at)]: text.slice(at + 1) };
}
