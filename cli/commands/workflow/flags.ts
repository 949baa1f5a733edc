// The flags that become a run's options. They follow from `guest/workflow/options.ts`.

import { type Command, InvalidArgumentError, Option } from "commander";
import * as z from "zod";
import { MAX_USD } from "../../../guest/meter/index.js";
import { didYouMean, isObject, parseJson, present } from "../../../guest/support/index.js";
import type { OptionInfo, RunOptions } from "../../../guest/workflow/index.js";
import { optionsIn } from "../../../guest/workflow/index.js";
import type { CompatFlags } from "../../compat/flags.js";
import { addCompatReadingFlags, addCompatRunFlags, compatOptionsOf } from "../../compat/flags.js";
import { wholeNumber } from "../../support/command.js";

type Names = Record<string, string>;

const FLAGGED = optionsIn("flags");

/** Takes `NAME=MODEL` or a JSON object, and adds it to what earlier uses of the flag gave. */
function modelsByName(text: string, earlier: Names = {}): Names {
  const at = text.lastIndexOf("=");
  const given = text.trim().startsWith("{")
    ? parseJson(text, "the map of models")
    : { [text.slice(0, Math.max(at, 0)).trim()]: text.slice(at + 1).trim() };
  if (!isObject(given) || !Object.entries(given).every(([name, model]) => name && typeof model === "string" && model)) {
    throw new InvalidArgumentError('It must be NAME=MODEL, or a JSON object such as {"Verify": "gpt-6-luna"}.');
  }
  return { ...earlier, ...(given as Names) };
}

const patterns = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(/[\s,]+/).filter(Boolean),
];

function oneOf(choices: string[]): (text: string) => string {
  return (text) => {
    const word = text.trim().toLowerCase();
    if (choices.includes(word)) return word;
    throw new InvalidArgumentError(`Allowed choices are ${choices.join(", ")}.${didYouMean(word, choices)}`);
  };
}

function dollars(text: string): number {
  const usd = /^\$?(\d+\.?\d*|\.\d+)$/.test(text.trim()) ? Number(text.replace("$", "")) : Number.NaN;
  if (usd <= MAX_USD) return usd;
  throw new InvalidArgumentError(`It must be US dollars from 0 to ${MAX_USD}, such as 5 or 0.50.`);
}

function flagOf({ name, schema, help, flag, group, usual, unit = 1 }: OptionInfo): Option {
  const long = `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  const make = (value: string, note = ""): Option => {
    const option = new Option(flag ?? long + value, help + note);
    return group ? option.helpGroup(group) : option;
  };
  if (schema instanceof z.ZodBoolean) return make("");
  if (schema instanceof z.ZodArray) return make(" <list>", "; repeatable").argParser(patterns);
  if (schema instanceof z.ZodRecord) return make(" <key=value>", "; repeatable, or JSON").argParser(modelsByName);
  if (schema instanceof z.ZodEnum) {
    const choices = schema.options.map(String);
    return make(" <name>").choices(choices).argParser(oneOf(choices));
  }
  if (!(schema instanceof z.ZodNumber)) return make(" <name>");
  if (name === "maxCost") return make(" <usd>").argParser(dollars);
  const parse = wholeNumber(Math.ceil(Number(schema.minValue) / unit), Number(schema.maxValue) / unit);
  return make(" <n>", Number.isFinite(usual) ? ` (default: ${Number(usual) / unit})` : "").argParser(
    (text) => parse(text) * unit,
  );
}

function profiles(text: string, earlier: RunOptions["agentProfiles"] = {}): RunOptions["agentProfiles"] {
  const [, name, provider, model] = /^([a-z][a-z0-9-]*)(?:=([^:]+)(?::(.+))?)?$/.exec(text.trim()) ?? [];
  if (name) return { ...earlier, [name]: { ...(provider && { provider }), ...(model && { model }) } };
  throw new InvalidArgumentError(
    "It must be NAME or NAME=PROVIDER[:MODEL], where a name is lower-case letters, digits and dashes.",
  );
}

export function profileOption(): Option {
  const help = "a profile that a WorkflowSpec may use, as NAME[=PROVIDER[:MODEL]]; repeatable";
  return new Option("--agent-profile <name>", `${help} (default: the compose file's agents)`).argParser(profiles);
}

/** Those that decide whether a file is valid. */
export function addReadingOptions(command: Command): Command {
  for (const option of FLAGGED) if (option.name === "dialect") command.addOption(flagOf(option));
  return addCompatReadingFlags(command.addOption(profileOption()));
}

export function addRunOptions(command: Command): Command {
  for (const option of FLAGGED) command.addOption(flagOf(option));
  command.option("--answers <file>", "rehearse with the scripted replies in this YAML file");
  return addCompatRunFlags(command.addOption(profileOption()));
}

export async function runOptionsOf(
  given: CompatFlags & { agentProfile?: RunOptions["agentProfiles"]; answers?: string },
): Promise<RunOptions> {
  const own = FLAGGED.map((option) => [option.name, Reflect.get(given, flagOf(option).attributeName())]);
  const answers =
    given.answers === undefined
      ? undefined
      : (await import("../../workflows/answers-file.js")).readAnswers(given.answers);
  const rehearsal = answers && { answers, mock: true };
  return present({
    ...Object.fromEntries(own),
    agentProfiles: given.agentProfile,
    ...compatOptionsOf(given),
    ...rehearsal,
  });
}
