import { type Json, parseJson } from "../../guest/support/json.js";
import { MB, readText } from "../../guest/support/text.js";

export function argsOf({ args }: { args?: string }): Json | undefined {
  if (!args?.startsWith("@")) return args === undefined ? args : parseJson(args, "--args");
  return parseJson(readText(args.slice(1), "the args file", 16 * MB), args.slice(1));
}
