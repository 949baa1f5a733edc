import type { Plan, ProviderEvent } from "../adapter.js";
import { providerEvents } from "../events.js";
import type { AgentRequest } from "../provider.js";
import { mayHaveUsedTools } from "./common.js";

/** A script's answer may also be one JSON document that holds it. */
function answerIn(output: string): string {
  try {
    const { text, response, result } = JSON.parse(output);
    return [text, response, result].find((one) => typeof one === "string") ?? output;
  } catch {
    return output;
  }
}

/** For a script in a program's place. Unless it shows a session as the program does, what it prints is the answer. */
export function wrapped(plan: Plan, { maxReplyBytes, program }: AgentRequest): Plan {
  const lines: string[] = [];
  let [length, isProgram] = [0, false];
  let said: string | undefined;
  const read = (line: string): ProviderEvent[] => {
    const events = providerEvents(() => plan.read(line));
    for (const event of events) {
      isProgram ||= ["session", "success", "failure"].includes(event.type);
      if (event.type === "text") said = event.text;
    }
    // One line past the limit is enough to have the reply refused.
    if (!isProgram && length <= maxReplyBytes) lines.push(line);
    length += line.length + 1;
    return events;
  };
  const finish = (exitCode: number | undefined): ProviderEvent[] => {
    if (isProgram) return plan.finish?.(exitCode) ?? [];
    const text = said ?? answerIn(lines.join("\n").trimEnd());
    return [
      mayHaveUsedTools(String(program?.command)),
      ...(exitCode === 0 ? ([{ type: "text", text }, { type: "success" }] as const) : []),
    ];
  };
  return { ...plan, read, finish };
}
