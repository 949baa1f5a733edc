// Decodes the options that a script gives a call. Each schema's description says what the option must be.

import * as z from "zod";
import { RunFault } from "../../journal/index.js";
import { clip, didYouMean, isObject, type Json, type JsonObject, MAX_DELAY_MS } from "../../support/index.js";

/** The prelude reads these, for every kind of call. */
const COMMON = ["key", "label", "phase"];

export const anyText = z.string().describe("text");
export const flag = z.boolean().describe("true or false");
export const jsonObject = z.custom<JsonObject>(isObject).describe("an object");

/** An empty text counts as absent. */
export const shortText = z
  .string()
  .max(1000)
  .refine((text) => !text.includes("\0"))
  .transform((text) => text || undefined)
  .describe("text of up to 1000 characters");

export const milliseconds = z
  .number()
  .positive()
  .transform((ms) => Math.min(ms, MAX_DELAY_MS))
  .describe("a positive number of milliseconds");

const glob = z
  .string()
  .max(4096)
  .regex(/^(?!\/)\s*\S/);
export const globs = z
  .union([glob.transform((one) => [one]), z.array(glob).max(10_000)])
  .describe("a list of up to 10000 globs from the workspace, such as src/**");

export const oneOf = <const Choice extends string>(choices: readonly Choice[]): z.ZodType<Choice> =>
  z.enum(choices).describe(`one of ${choices.join(", ")}`);

export const countUpTo = (most: number): z.ZodInt =>
  z.int().min(0).max(most).describe(`a whole number from 0 to ${most}`);

type Shape = Record<string, z.ZodType>;

/**
 * `owner` is the function's name. `null` counts as absent. Scripts for other runners pass options that we lack, so an
 * unknown one only gets a warning.
 */
export function decodeOptions<Known extends Shape>(
  owner: string,
  shape: Known,
  given: Json | undefined,
  warn: (message: string) => void,
): { [Name in keyof Known]?: z.output<Known[Name]> } {
  const decoded: Record<string, unknown> = {};
  for (const [name, value] of Object.entries(isObject(given) ? given : {})) {
    if (Object.hasOwn(shape, name)) decoded[name] = decodeOption(owner, name, shape[name] as z.ZodType, value);
    else if (!COMMON.includes(name))
      warn(
        `${owner}() has no option "${clip(name, 80)}", so it is ignored.${didYouMean(name, [...COMMON, ...Object.keys(shape)])}`,
      );
  }
  return decoded as { [Name in keyof Known]?: z.output<Known[Name]> };
}

export function decodeOption<Value>(
  owner: string,
  name: string,
  schema: z.ZodType<Value>,
  value: unknown,
): Value | undefined {
  if (value === undefined || value === null) return undefined;
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  const hint =
    issue?.code === "invalid_value" && typeof value === "string" ? didYouMean(value, issue.values.map(String)) : "";
  throw new RunFault(
    "usage",
    `${owner}(): ${name} must be ${schema.description}, not ${clip(JSON.stringify(value), 80)}.${hint}`,
  );
}
