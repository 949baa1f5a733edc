import { once } from "node:events";
import { request as httpRequest, type IncomingMessage } from "node:http";
import { json } from "node:stream/consumers";
import { pathToFileURL } from "node:url";
import type { Completion, CompletionRequest, complete } from "../guest/providers/llm/index.js";
import { bundlePath, readSandbox } from "../guest/support/index.js";
import { type OutputSchema, readSchema } from "./output-schema.js";

export type RuntimeLLMOutputSchema = OutputSchema;

export interface RuntimeLLMOptions {
  /** By default `LLM_MODEL`. */
  model?: string;
  outputSchema?: RuntimeLLMOutputSchema;
  timeoutMs?: number;
}

export type RuntimeLLMResult<T = unknown> = Omit<Completion, "json"> & { json: T | null };

/** One completion, with no agent program and no tools. In a sandbox the daemon makes it, and keeps the key. */
export async function llm<T = unknown>(prompt: string, options: RuntimeLLMOptions = {}): Promise<RuntimeLLMResult<T>> {
  if (typeof prompt !== "string" || !prompt.trim())
    throw new TypeError("llm(): the prompt must be text that is not blank");
  if ("baseUrl" in options) throw new Error("llm(): the option baseUrl is not supported by this release");
  const { schema, parse } = readSchema<T>(options.outputSchema);
  const request = { prompt, model: options.model, timeoutMs: options.timeoutMs, outputSchema: schema };
  const { gatewayUrl, token } = readSandbox();
  const completion = await (gatewayUrl ? askDaemon(gatewayUrl, token, request) : askDirectly(request));
  return { ...completion, json: parse(completion.json) };
}

async function askDaemon(gateway: string, token: string | undefined, request: CompletionRequest): Promise<Completion> {
  const headers = { authorization: `Bearer ${token}` };
  const asking = httpRequest(`${gateway}/llm`, { method: "POST", headers }).end(JSON.stringify(request));
  const [answer] = (await once(asking, "response")) as [IncomingMessage];
  if (answer.statusCode === 200) return (await json(answer)) as Completion;
  const refusal = (await json(answer).catch(() => ({}))) as { error?: { message?: string } };
  throw new Error(refusal.error?.message ?? `llm: the daemon answered ${answer.statusCode}`);
}

async function askDirectly(request: CompletionRequest): Promise<Completion> {
  const direct: { complete: typeof complete } = await import(pathToFileURL(bundlePath("llm.js")).href);
  return direct.complete(request);
}
