import { type Command, InvalidArgumentError, Option } from "commander";
import { EFFORTS, type RoutingOptions } from "../../guest/providers/settings.js";
import { isObject, parseJson } from "../../guest/support/json.js";

type Names = Record<string, string>;

interface RoutingFlags {
  model?: string;
  reasoning?: string;
  modelMap?: Names;
  modelAlias?: Names;
  promptSuffix?: string;
  redactEnv?: string[];
  passEnv?: string[];
}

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

export function addRoutingOptions(command: Command): void {
  const effort = new Option("--reasoning <effort>", "for every call, whatever the workflow says").choices(EFFORTS);
  const checkEffort = effort.parseArg as (text: string, earlier: unknown) => unknown;
  const options = [
    new Option(
      "-m, --model <name>",
      "for every call, whatever the workflow says (in an ODW file, a default); with --provider, for that one's calls",
    ),
    effort.argParser((text, earlier) => checkEffort(text.trim().toLowerCase(), earlier)),
    new Option("--model-map <key=model>", "by phase, agent or phase:agent; repeatable, or JSON").argParser(
      modelsByName,
    ),
    new Option("--model-alias <name=model>", "use this model wherever that name is; repeatable").argParser(
      modelsByName,
    ),
    new Option("--prompt-suffix <text>", "added to every agent's prompt"),
    new Option("--redact-env <pattern>", "mask these variables' values, as in '*_TOKEN'; repeatable").argParser(
      patterns,
    ),
    new Option("--pass-env <pattern>", "give provider programs only these variables; repeatable").argParser(patterns),
  ];
  for (const option of options) command.addOption(option.helpGroup("Models and secrets:"));
}

export function routingOptionsOf(flags: RoutingFlags): RoutingOptions {
  const { model, reasoning, modelMap, modelAlias, promptSuffix, redactEnv, passEnv } = flags;
  return {
    forceModel: model,
    forceEffort: reasoning,
    modelMap,
    modelAliases: modelAlias,
    promptSuffix,
    redactEnv,
    passEnv,
  };
}
