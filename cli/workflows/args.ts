import { UserError } from "../../guest/support/errors.js";
import { isObject, type Json, parseJson } from "../../guest/support/json.js";
import { MB, readText } from "../../guest/support/text.js";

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
