import { type Adapter, type AttemptSetting, type Plan, Refusal } from "../adapter.js";
import type { AgentRequest } from "../provider.js";
import { MAX_ARGUMENT_BYTES, mayHaveUsedTools, warnOfMcpServers, warnOfSkills, wholePrompt } from "./common.js";

function plan(request: AgentRequest, attemptSetting: AttemptSetting): Plan {
  const { model, effort, permissions, program = {} } = request;
  const { confined, warn } = attemptSetting;
  const args = model && program.modelFlag ? [program.modelFlag, model] : [];
  if (model && !program.modelFlag) warn("has no modelFlag, so it is not told the model");
  if (effort) warn("has no setting for effort, so it is ignored");
  if (permissions !== "full" && !confined) warn(`has no ${permissions} mode, so it counts as having written`);
  warnOfMcpServers(attemptSetting);
  warnOfSkills(attemptSetting);

  const prompt = wholePrompt(request);
  const asArgument = program.promptMode === "arg";
  if (asArgument && (Buffer.byteLength(prompt) > MAX_ARGUMENT_BYTES || prompt.includes("\0"))) {
    throw new Refusal(
      "too-large",
      "takes its prompt as an argument, which holds neither 128 KB nor a NUL: use promptMode: stdin",
    );
  }
  const lines: string[] = [];
  let length = 0;
  return {
    args: asArgument ? [...args, prompt] : args,
    stdin: asArgument ? "" : prompt,
    read(line) {
      length += line.length + 1;
      lines.push(line);
      if (length <= request.maxReplyBytes) return [];
      return [{ type: "failure", failure: { code: "too-large", message: "it printed too much" }, stop: true }];
    },
    finish: (exitCode) => [
      mayHaveUsedTools(String(program.command)),
      ...(exitCode === 0 ? ([{ type: "text", text: lines.join("\n").trimEnd() }, { type: "success" }] as const) : []),
    ],
  };
}

/** Any program that reads a prompt and prints its answer. `providers` names its command. */
export const textProgram: Adapter = { command: "", install: "check its command under providers", protocols: [], plan };
