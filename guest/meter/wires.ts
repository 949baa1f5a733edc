// What a reply tells of itself, in each protocol. Every field is the service's word, and may be of any type.
import { clip, isObject, isTooDeep, type Json, type JsonObject } from "../support/index.js";
import type { Tokens } from "./prices.js";
import type { Wire } from "./protocols.js";

export interface Reading {
  /** Something in it had the protocol's form. */
  isKnown?: boolean;
  model?: string;
  /** The service tier that served it. */
  tier?: string;
  tokens?: Tokens;
  /** `tokens` are the final ones. */
  isCounted?: boolean;
  /** How the model stopped, if it did. */
  end?: "whole" | "limit";
  /** An error event, as JSON. */
  error?: string;
  /** The characters that the model has written. */
  length: number;
}

const at = (value: Json | undefined, ...path: (string | number)[]): Json | undefined =>
  path.reduce<Json | undefined>((part, key) => (part as JsonObject | undefined)?.[key] ?? undefined, value);
const count = (value: Json | undefined): number =>
  Number.isSafeInteger(value) && Number(value) > 0 ? Number(value) : 0;
const list = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

const typeOf = ({ type }: JsonObject): string => (typeof type === "string" ? type : "");

/** Of all the text in a value. */
function lengthOf(value: Json | undefined, depth: number = 0): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null || depth > 8) return 0;
  const written = Object.entries(value).filter(([key]) => !/^(type|role|id)$|signature$/i.test(key));
  return written.reduce((sum, [, child]) => sum + lengthOf(child, depth + 1), 0);
}

const errorIn = (error: Json): string => (isTooDeep(error) ? "an error" : JSON.stringify(error));

function name(reading: Reading, model: Json | undefined): void {
  reading.isKnown = true;
  if (typeof model === "string" && model) reading.model = clip(model, 200);
}

/** `auto` is what was asked for, and not yet what was given. */
function noteTier(reading: Reading, tier: Json | undefined): void {
  if (typeof tier === "string" && tier !== "auto")
    reading.tier = clip(tier.toLowerCase().replace(/^on_demand_/, ""), 40);
}

function openAiTokens(usage: Json | undefined, input: string, output: string): Tokens | undefined {
  if (typeof at(usage, `${input}_tokens`) !== "number") return undefined;
  const inputTokens = count(at(usage, `${input}_tokens`));
  return {
    inputTokens,
    cachedInputTokens: count(
      at(usage, `${input}_tokens_details`, "cached_tokens") ?? at(usage, "prompt_cache_hit_tokens"),
    ),
    cacheWriteTokens: count(at(usage, `${input}_tokens_details`, "cache_write_tokens")),
    // Some services have the reasoning in the total alone.
    outputTokens: Math.max(count(at(usage, `${output}_tokens`)), count(at(usage, "total_tokens")) - inputTokens),
  };
}

function responses(event: JsonObject, reading: Reading): void {
  const type = typeOf(event);
  const reply = type ? event.response : event;
  if (type.startsWith("response.") || event.output) name(reading, at(reply, "model"));
  noteTier(reading, at(reply, "service_tier"));
  if (type.endsWith(".delta")) reading.length += lengthOf(event.delta);
  if (type === "error" || at(reply, "error")) reading.error = errorIn(at(reply, "error") ?? event);
  const status = type ? type.slice("response.".length) : event.output && (event.status ?? "completed");
  if (status === "completed" || status === "done") reading.end = "whole";
  if (status === "incomplete")
    reading.end = at(reply, "incomplete_details", "reason") === "max_output_tokens" ? "limit" : "whole";
  const tokens = openAiTokens(at(reply, "usage"), "input", "output");
  if (tokens) Object.assign(reading, { tokens, isCounted: true });
}

function chat(event: JsonObject, reading: Reading): void {
  if (event.choices) name(reading, event.model);
  noteTier(reading, event.service_tier);
  for (const choice of list(event.choices)) {
    reading.length += lengthOf(at(choice, "delta") ?? at(choice, "message"));
    const reason = at(choice, "finish_reason");
    if (reason) reading.end = reason === "length" ? "limit" : "whole";
  }
  const tokens = openAiTokens(event.usage, "prompt", "completion");
  // Some servers give the count so far with every chunk.
  if (tokens) Object.assign(reading, { tokens, isCounted: reading.end !== undefined });
}

/** Counts run on from the start, and a later event may leave one out. */
function anthropicTokens(usage: JsonObject, before: Partial<Tokens> = {}): Tokens {
  const { inputTokens = 0, cachedInputTokens = 0, cacheWriteTokens = 0, outputTokens = 0 } = before;
  const cached = count(usage.cache_read_input_tokens) || cachedInputTokens;
  const written = count(usage.cache_creation_input_tokens) || cacheWriteTokens;
  const fresh = count(usage.input_tokens) || inputTokens - cachedInputTokens - cacheWriteTokens;
  return {
    inputTokens: fresh + cached + written,
    cachedInputTokens: cached,
    cacheWriteTokens: written,
    hourCacheWriteTokens:
      count(at(usage, "cache_creation", "ephemeral_1h_input_tokens")) || before.hourCacheWriteTokens,
    webSearches: count(at(usage, "server_tool_use", "web_search_requests")) || before.webSearches,
    outputTokens: count(usage.output_tokens) || outputTokens,
  };
}

/** The `total` of a request leaves out its compactions, its advisors and the models that declined it. */
function iterationsOf(usage: JsonObject, total: Tokens): Tokens["iterations"] {
  const all = list(usage.iterations).filter(isObject);
  const isMessage = (one: JsonObject): boolean => one.type === "message" || one.type === "fallback_message";
  const tokensOf = (one: JsonObject): Tokens & { model?: string } => ({
    ...anthropicTokens(one),
    model: typeof one.model === "string" ? one.model : undefined,
  });
  if (all.filter(isMessage).length <= 1) {
    const others = all.filter((one) => !isMessage(one));
    return others.length > 0 ? [...others.map(tokensOf), total] : undefined;
  }
  // A model that declines before it writes anything is not paid.
  const fellBack = all.some((one) => one.type === "fallback_message");
  const billed = all.filter((one) => !(fellBack && one.type === "message" && !count(one.output_tokens)));
  return billed.map((one, index) => ({ ...tokensOf(one), webSearches: index === 0 ? total.webSearches : 0 }));
}

function anthropic(event: JsonObject, reading: Reading): void {
  const message = event.type === "message_start" ? event.message : event;
  if (/^(message|content_block)/.test(typeOf(event))) name(reading, at(message, "model"));
  if (event.type === "content_block_delta") reading.length += lengthOf(event.delta);
  const reason = event.stop_reason ?? at(event.delta, "stop_reason");
  if (reason) reading.end = reason === "max_tokens" || reason === "model_context_window_exceeded" ? "limit" : "whole";
  if (event.type === "message_stop") reading.end ??= "whole";
  const usage = at(message, "usage");
  if (!isObject(usage)) return;
  // Its `service_tier` is capacity that was bought beforehand, so only the speed changes what a token costs.
  noteTier(reading, usage.speed);
  const tokens = anthropicTokens(usage, reading.tokens);
  reading.isCounted = event.type !== "message_start";
  reading.tokens = { ...tokens, iterations: reading.isCounted ? iterationsOf(usage, tokens) : undefined };
}

function gemini(event: JsonObject, reading: Reading): void {
  const { candidates, usageMetadata: usage, promptFeedback } = event;
  if (candidates || usage || promptFeedback) name(reading, event.modelVersion);
  for (const candidate of list(candidates)) {
    reading.length += lengthOf(at(candidate, "content"));
    const reason = at(candidate, "finishReason");
    if (reason) reading.end = reason === "MAX_TOKENS" ? "limit" : "whole";
  }
  if (at(promptFeedback, "blockReason")) reading.end = "whole";
  noteTier(reading, at(usage, "serviceTier") ?? at(usage, "trafficType"));
  if (!isObject(usage) || usage.promptTokenCount === undefined) return;
  reading.tokens = {
    inputTokens: count(usage.promptTokenCount) + count(usage.toolUsePromptTokenCount),
    cachedInputTokens: count(usage.cachedContentTokenCount),
    outputTokens: count(usage.candidatesTokenCount) + count(usage.thoughtsTokenCount),
  };
  reading.isCounted = reading.end !== undefined;
}

const READERS: Record<Wire, (event: JsonObject, reading: Reading) => void> = { responses, chat, anthropic, gemini };

/** Takes one event of a stream, or a whole reply. */
export function readEvent(wire: Wire, event: Json | undefined, reading: Reading): void {
  if (!isObject(event)) return;
  if (event.error) reading.error = errorIn(event);
  READERS[wire](event, reading);
}
