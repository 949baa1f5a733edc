import type { Adapter, AttemptSetting, Plan, ProviderEvent } from "../adapter.js";
import type { AgentRequest } from "../provider.js";
import { cannotHold, failed, mayHaveUsedTools, warnOfMcpServers, warnOfSkills, wholePrompt } from "./common.js";

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { permissions, model, effort } = request;
  const { confined, warn } = attemptSetting;
  // Its own `--sandbox` restricts the terminal alone.
  if (permissions !== "full" && !confined) throw cannotHold(permissions);
  // By itself it gives up after five minutes. The call's own limits apply instead.
  const args = ["--output-format", "stream-json", "--print-timeout", "24h", "--dangerously-skip-permissions"];
  if (model) args.push("--model", model);

  if (effort) warn("has no setting for effort, so it is ignored");
  warnOfMcpServers(attemptSetting);
  warnOfSkills(attemptSetting);
  return { args, stdin: wholePrompt(request), read, finish: () => [mayHaveUsedTools("agy")] };
}

interface AntigravityLine {
  event?: string;
  result?: { status?: string; error?: string; response?: string };
}

function read(text: string): ProviderEvent[] {
  const { event, result }: AntigravityLine = JSON.parse(text);
  if (event === "step_update") return [{ type: "piece" }];
  if (event !== "result") return [];
  if (result?.status === "ERROR") return [failed(result.error)];
  return [{ type: "text", text: result?.response ?? "" }, { type: "success" }];
}

export const antigravity: Adapter = {
  command: "agy",
  install: "follow the installation guide of Antigravity's CLI",
  protocols: [],
  plan,
};
