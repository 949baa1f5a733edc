import { existsSync, readdirSync, readFileSync } from "node:fs";
import type { Permissions } from "../../journal/events.js";
import { type Access, CUT_OFF, classifyFailure, hasReseller, OUTPUT_LIMIT, type Protocol } from "../../meter/index.js";
import { accessOf, type ServedModel, servedModel } from "../../meter/protocols.js";
import { isFile, type JsonObject } from "../../support/index.js";
import { isObject, type Json } from "../../support/json.js";
import { type AttemptSetting, type ProviderEvent, Refusal } from "../adapter.js";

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

export function warnOfMcpServers({ mcpServers, warn }: AttemptSetting): void {
  const names = Object.keys(mcpServers);
  if (names.length > 0) warn(`cannot be given MCP servers, so it runs without ${names.join(", ")}`);
}

/** For a program that is not known to look where a sandbox's skills are. */
export function warnOfSkills({ skillsDir: dir, warn }: AttemptSetting): void {
  const names = dir && existsSync(dir) ? readdirSync(dir) : [];
  if (names.length > 0)
    warn(`is not told of the skills in ~/.agents/skills, so it may run without ${names.join(", ")}`);
}

export interface Endpoint extends ServedModel {
  baseUrl: string;
  key: string;
}

/** Prefixes by which these programs name services of their own, and no maker of models. */
const OWN_SERVICES =
  /^(openrouter|azure[\w-]*|amazon-bedrock|google-vertex[\w-]*|github-copilot|openai-codex|opencode[\w-]*|ollama|lmstudio|groq|cerebras|huggingface|vercel[\w-]*)\//;

/** For a program that knows many services. On the host, with no endpoint named for the model's protocol, it goes its own way. */
export function endpointFor(
  model: string | undefined,
  { env, services, gatewayOnly }: AttemptSetting,
): Endpoint | undefined {
  if (!model) {
    if (!gatewayOnly && !services.openai) return undefined;
    throw new Refusal("unknown-model", "needs the name of a model: give the agent or the call one, or set LLM_MODEL");
  }
  const served = servedModel(model, env, services);
  const { baseUrl, key = "none" } = accessOf(served.protocol, env);
  const isOthers =
    served.name === model &&
    model.includes("/") &&
    (!hasReseller(services) || (!gatewayOnly && OWN_SERVICES.test(model)));
  return baseUrl && !isOthers && (gatewayOnly || services[served.protocol]) ? { ...served, baseUrl, key } : undefined;
}

/** For a program that goes its own way: where its built-in services must send their requests, by their names there. */
export function builtInServices({ env, metered }: AttemptSetting): (Access & { name: string; protocol: Protocol })[] {
  return metered.map((protocol) => ({
    ...accessOf(protocol, env),
    name: protocol === "gemini" ? "google" : protocol,
    protocol,
  }));
}

/** Whether one of a program's settings files has such text. */
export function anyHolds(files: string[], text: RegExp): boolean {
  return files.some((file) => isFile(file) && text.test(readFileSync(file, "utf8")));
}

/** Remembers a launch's tool calls, to name those that its permissions refuse. */
export class ToolCalls {
  private readonly open = new Map<unknown, { name?: string; input?: Json }>();

  constructor(
    private readonly permissions: Permissions,
    private readonly editTools: string[],
    /** The program's words for a tool that it withholds or refuses. */
    private readonly refusal: RegExp,
  ) {}

  started(id: unknown, name: string | undefined, input: Json | undefined): ProviderEvent {
    if (this.permissions !== "full") this.open.set(id, { name, input });
    return usedTool(name, input);
  }

  /** `error` is what the model was told, if the tool failed. */
  ended(id: unknown, error: unknown): ProviderEvent[] {
    const call = this.open.get(id);
    this.open.delete(id);
    if (!call || !error || !this.refusal.test(JSON.stringify(error))) return [];
    const { command, file_path, filePath, path } = isObject(call.input) ? call.input : ({} as JsonObject);
    const subject = [command, file_path, filePath, path].find((one) => typeof one === "string");
    const edits = this.permissions === "read-only" && this.editTools.includes(String(call.name));
    return [{ type: "denied", what: [call.name, subject].join(" ").trim(), needs: edits ? "workspace-write" : "full" }];
  }
}

/** For a level that neither the program nor anything around it can keep. */
export function cannotHold(permissions: Permissions, where: string = ""): Refusal {
  const fix = 'To allow that, give the call permissions: "full", or the run --permissions full';
  return new Refusal("permissions", `cannot be held to ${permissions}${where}, and would run with full access. ${fix}`);
}

export const reachedOutputLimit: ProviderEvent = { type: "failure", failure: OUTPUT_LIMIT };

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
  failure: CUT_OFF,
  stop,
});

type Count = number | undefined;
const sum = (counts: Count[]): number => counts.reduce<number>((total, count) => total + (Number(count) || 0), 0);

/** Each list is added up. What was read from a cache or written to it is part of `input`, and reasoning of `output`. */
export function spent(counts: {
  input: Count[];
  cached: Count[];
  written?: Count[];
  output: Count[];
  model?: string;
}): ProviderEvent {
  const usage = {
    inputTokens: sum(counts.input),
    cachedInputTokens: sum(counts.cached),
    cacheWriteTokens: sum(counts.written ?? []),
    outputTokens: sum(counts.output),
  };
  return { type: "usage", usage, model: counts.model };
}

/** For a program that does not tell of its tools: a resume has to assume that it wrote, if it was allowed to. */
export const mayHaveUsedTools = (command: string): ProviderEvent => usedTool(undefined, { command });
