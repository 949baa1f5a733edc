import type { AttemptSetting } from "../adapter.js";
import type { AgentRequest } from "../provider.js";

type Lacks = Record<string, string>;

/** The efforts that a model refuses, each with the nearest that it takes. The first match wins. */
const LACKING: [model: RegExp, lacks: Lacks][] = [
  [/^gpt-5(-mini|-nano)?(-\d{4}.*)?$/, { xhigh: "high", max: "high" }],
  [/^(o\d|gpt-oss|gpt-5-codex|gpt-5\.1(?!\d|-codex-max))/, { minimal: "low", xhigh: "high", max: "high" }],
  [/^gpt-5\.[1-5](?!\d)/, { minimal: "low", max: "xhigh" }],
  [/^(gpt-[5-9]|claude|gemini-[3-9].*pro)/, { minimal: "low" }],
];

/** The nearest effort that both the program and the model have. `lacks` maps those that the program has not. */
export function nearestEffort(
  { effort = "", model = "" }: AgentRequest,
  lacks: Lacks,
  { warn }: AttemptSetting,
): string {
  const name = model.slice(model.lastIndexOf("/") + 1).toLowerCase();
  const ofProgram = lacks[effort] ?? effort;
  const nearest = LACKING.find(([pattern]) => pattern.test(name))?.[1][ofProgram] ?? ofProgram;
  if (nearest !== effort)
    warn(`has no effort "${effort}"${nearest === ofProgram ? "" : ` for ${model}`}, so "${nearest}" is used`);
  return nearest;
}
