import { existsSync, readdirSync } from "node:fs";
import { accessOf, type Environment, type ServedModel, servedModel } from "../../meter/protocols.js";
import { SANDBOX_ENV } from "../../support/environment.js";
import { isObject, type Json } from "../../support/json.js";
import { type AttemptSetting, type ProviderEvent, Refusal } from "../adapter.js";
import { classifyFailure } from "../failures.js";
import type { AgentRequest } from "../provider.js";
import { withSchemaInstructions } from "../schema/prompt.js";

// Linux allows an argument 128 KB.
export const MAX_ARGUMENT_BYTES = 130_000;

/** Programs run a prompt that starts with `/` or `!` as a command of their own, unless a line stands before it. */
export function asText(prompt: string): string {
  return /^\s*[/!]/.test(prompt) ? `Task:\n${prompt}` : prompt;
}

/** The prompt for a program that takes no schema. */
export function promptWithSchema({ prompt, schema }: AgentRequest): string {
  return asText(schema ? withSchemaInstructions(prompt, schema) : prompt);
}

/** The prompt for a program that takes neither a schema nor an addition to its system prompt. */
export function wholePrompt(request: AgentRequest): string {
  return withSystemPrompt(promptWithSchema(request), request);
}

export function withSystemPrompt(prompt: string, { systemPrompt, continues }: AgentRequest): string {
  return continues || !systemPrompt ? prompt : `<instructions>\n${systemPrompt}\n</instructions>\n\n${prompt}`;
}

/** The nearest effort that a program has. `lacks` maps those that it has not. */
export function nearestEffort(effort: string, lacks: Record<string, string>, { warn }: AttemptSetting): string {
  const nearest = lacks[effort];
  if (nearest) warn(`has no effort "${effort}", so "${nearest}" is used`);
  return nearest ?? effort;
}

export function warnOfMcpServers({ mcpServers, warn }: AttemptSetting): void {
  const names = Object.keys(mcpServers);
  if (names.length > 0) warn(`cannot be given MCP servers, so it runs without ${names.join(", ")}`);
}

/** For a program that is not known to look where a sandbox's skills are. */
export function warnOfSkills({ env, warn }: AttemptSetting): void {
  const dir = env[SANDBOX_ENV.skillsDir];
  const names = dir && existsSync(dir) ? readdirSync(dir) : [];
  if (names.length > 0)
    warn(`is not told of the skills in ~/.agents/skills, so it may run without ${names.join(", ")}`);
}

export interface Endpoint extends ServedModel {
  baseUrl: string;
  key: string;
}

/** For a program that knows many services. With no endpoint set for the model's protocol, it goes its own way. */
export function endpointFor(model: string | undefined, env: Environment): Endpoint | undefined {
  if (!model) {
    if (!accessOf("openai", env).baseUrl) return undefined;
    throw new Refusal("unknown-model", "needs the name of a model: give the agent or the call one, or set LLM_MODEL");
  }
  const served = servedModel(model, env, (protocol) => accessOf(protocol, env).baseUrl !== undefined);
  const { baseUrl, key = "none" } = accessOf(served.protocol, env);
  const isOthers = served.name === model && model.includes("/");
  return baseUrl && !isOthers ? { ...served, baseUrl, key } : undefined;
}

/** The variable that holds an `Endpoint`'s key, so that no file does. */
export const KEY_VARIABLE = "AGENT_COMPOSE_MODEL_KEY";

export const said = (text: string): ProviderEvent[] => [
  { type: "text", text },
  { type: "activity", activity: { kind: "message", text } },
];

export const notice = (text: string): ProviderEvent => ({ type: "activity", activity: { kind: "notice", text } });

/** A shell command stands for itself, and any other tool is its name and arguments. */
export function usedTool(name: string | undefined, input: Json | undefined): ProviderEvent {
  const command = isObject(input) && typeof input.command === "string" ? input.command : undefined;
  return { type: "activity", activity: { kind: "tool", text: command ?? `${name} ${JSON.stringify(input ?? {})}` } };
}

export function failed(message: string | undefined, status?: number | null): ProviderEvent {
  return { type: "failure", failure: classifyFailure(message ?? "it failed, and gave no reason", status) };
}

export const cutOff = (stop: boolean = false): ProviderEvent => ({
  type: "failure",
  failure: { code: "cut-off", message: "the model's answer was cut off" },
  stop,
});

type Count = number | undefined;
const sum = (counts: Count[]): number => counts.reduce<number>((total, count) => total + (Number(count) || 0), 0);

/** Each list is added up. Cached input is part of `input`, and reasoning of `output`. */
export function spent(counts: { input: Count[]; cached: Count[]; output: Count[] }): ProviderEvent {
  const usage = {
    inputTokens: sum(counts.input),
    cachedInputTokens: sum(counts.cached),
    outputTokens: sum(counts.output),
  };
  return { type: "usage", usage };
}

/** For a program that does not tell of its tools: a resume has to assume that it wrote, if it was allowed to. */
export const mayHaveUsedTools = (command: string): ProviderEvent => usedTool(undefined, { command });
