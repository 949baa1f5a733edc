// A run's options as the compose file spells them: in snake_case, and with YAML's loose ways of writing a value.

import * as z from "zod";
import type { OptionInfo, RunOptions } from "../../guest/workflow/index.js";
import { optionsIn } from "../../guest/workflow/index.js";
import { providerName } from "./access.js";
import { filled, flag, list, mapOf, number, word } from "./fields.js";

const snake = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
const OPTIONS = optionsIn("compose");

function fieldOf({ name, schema }: OptionInfo): z.ZodType {
  if (name === "provider") return providerName;
  if (schema instanceof z.ZodCustom) return schema;
  if (schema instanceof z.ZodBoolean) return flag;
  if (schema instanceof z.ZodNumber) return number(Number(schema.minValue), Number(schema.maxValue));
  if (schema instanceof z.ZodEnum) return word(...(schema.options as [string]));
  if (schema instanceof z.ZodArray) return list(filled);
  return schema instanceof z.ZodRecord ? mapOf(/\S/, "some text", filled) : filled;
}

/** By each option's own name. */
export const optionFields = Object.fromEntries(OPTIONS.map((one) => [one.name, fieldOf(one).optional()]));

/** By the keys of a `workflow` entry. */
export const optionKeys: object = Object.fromEntries(OPTIONS.map(({ name }) => [snake(name), optionFields[name]]));

/** The options in what was checked with `optionKeys` or `optionFields`. */
export function runOptionsIn(checked: Record<string, unknown>): RunOptions {
  return Object.fromEntries(OPTIONS.map(({ name }) => [name, checked[snake(name)] ?? checked[name]]));
}
