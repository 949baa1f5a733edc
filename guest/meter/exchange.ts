import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import type { IncomingHttpHeaders } from "node:http2";
import type { Park } from "../journal/index.js";
import { countedUsd, type Usage } from "../journal/index.js";
import { clip, codeOf, isObject, type JsonObject, jsonOrNothing, messageOf } from "../support/index.js";
import { BackOff } from "./back-off.js";
import { CAP_ERROR, failureOnWire, type ProviderFailure, UNREACHABLE_ERROR } from "./failures.js";
import type { Pricer, Tokens } from "./prices.js";
import { keyHeaders, type Protocol, type Upstream, urlAt, type Wire } from "./protocols.js";
import { CapReached, type Intent, type Settle } from "./purse.js";
import { ReplyReader } from "./reply-reader.js";
import { sendUpstream, textOf } from "./upstream.js";
import type { Reading } from "./wires.js";

/** Whoever pays for requests. */
export interface Account {
  pricer(): Promise<Pricer>;
  /** Waits until the request fits under the caps. Throws `CapReached`. */
  admit?(intent: Intent, signal: AbortSignal): Promise<Settle>;
  /** The wait after a rate limit that names none. Without it, a gateway further on does the waiting. */
  backOffMs?: number;
  /** Called once for each request to a model, before its reply ends. */
  record(metered: Metered): void;
}

/** How one request to a model came out. */
export interface Metered {
  protocol: Protocol;
  model?: string;
  usage?: Usage;
  failure?: ProviderFailure;
  end?: Reading["end"];
  /** It offered tools, as an agent's turn does and a request for a title does not. */
  isTurn: boolean;
  /** Whoever asked did not wait for the end. */
  wasDropped: boolean;
  /** By `performance.now()`. */
  sentAt: number;
}

export interface ModelRequest {
  protocol: Protocol;
  upstream: Upstream;
  method: string;
  /** Below the base URL, with its query. */
  path: string;
  headers: OutgoingHttpHeaders;
  /** It is taken out once it is sent, so that a long stream does not hold on to it. */
  body?: Buffer;
  signal: AbortSignal;
}

export interface Sink {
  /** For a reply that is no refusal. Its body follows. */
  head(status: number, headers: IncomingHttpHeaders): void;
  write(chunk: Buffer): Promise<unknown> | undefined;
}

export interface WholeReply {
  status: number;
  headers: IncomingHttpHeaders;
  text: string;
}

/** Not passed on yet, so that the caller can still choose what to answer. */
export interface Refused extends WholeReply {
  failure: ProviderFailure;
}

const MAX_ERROR_LENGTH = 65_536;
const BYTES_PER_TOKEN = 4;
const LIKELY_OUTPUT_TOKENS = 4096;
/** An image costs about this many tokens, however long its encoding is. */
const IMAGE_TOKENS = 1500;

/** An error of the gateway's own, in the form that every protocol's clients read. */
export function refusal(status: number, message: string, more: JsonObject = {}): Refused {
  const text = JSON.stringify({ type: "error", error: { code: status, message, ...more } });
  return { status, headers: { "content-type": "application/json" }, text, failure: failureOnWire(status, text) };
}

function capRefusal({ reason, until, cap }: Park): Refused {
  return refusal(402, reason, { type: CAP_ERROR, cap: cap ?? null, ...(until && { resets_at: until / 1000 }) });
}

/** None for a route that costs nothing, such as a count of tokens. */
function wireOf(path: string): Wire | undefined {
  const [route = ""] = path.split("?", 1);
  if (route.startsWith("/responses")) return "responses";
  if (route === "/chat/completions") return "chat";
  return route === "/v1/messages" ? "anthropic" : /enerateContent$/.test(route) ? "gemini" : undefined;
}

export const isModelRoute = (path: string): boolean => wireOf(path) !== undefined;

/** Codex's newer models get their tools as an item of the input. */
function offersTools({ tools, input }: JsonObject): boolean {
  const items = Array.isArray(input) ? input.filter(isObject).filter(({ type }) => type === "additional_tools") : [];
  return [tools, ...items.map((item) => item.tools)].some((list) => Array.isArray(list) && list.length > 0);
}

function askedIn({ path, body }: ModelRequest): { model?: string; isTurn: boolean; likely: Tokens } {
  const text = body?.toString() ?? "";
  const parsed = jsonOrNothing(text);
  const { model, ...rest } = isObject(parsed) ? parsed : ({} as JsonObject);
  const limit =
    [rest.max_tokens, rest.max_output_tokens, rest.max_completion_tokens].find((one) => typeof one === "number") ?? 0;
  let inputTokens = (body?.length ?? 0) / BYTES_PER_TOKEN;
  for (const { index, 0: start } of text.matchAll(/;base64,|"data":"(?=[\w+/]{200})/g))
    inputTokens -= Math.max((text.indexOf('"', index + start.length) - index) / BYTES_PER_TOKEN - IMAGE_TOKENS, 0);
  const name = /\/models\/([^:]+):/.exec(path)?.[1] ?? model;
  return {
    model: typeof name === "string" ? clip(name, 200) : undefined,
    isTurn: offersTools(rest),
    likely: {
      inputTokens: Math.max(Math.ceil(inputTokens), 1),
      cachedInputTokens: 0,
      tier: [rest.speed, rest.service_tier].find((one) => typeof one === "string"),
      outputTokens: limit >= 1 ? Math.min(Math.floor(limit), LIKELY_OUTPUT_TOKENS) : LIKELY_OUTPUT_TOKENS,
    },
  };
}

/** Resolves to the refusal, if it was one. Rejects if the reply breaks after its head, or the signal aborts. */
async function send(request: ModelRequest, sink: Sink): Promise<Refused | undefined> {
  const { protocol, upstream, method, signal } = request;
  const headers = { ...request.headers, ...upstream.headers, ...keyHeaders(protocol, upstream) };
  let answer: IncomingMessage;
  try {
    const sending = sendUpstream(urlAt(upstream, request.path), {
      method,
      headers,
      body: request.body ?? "",
      signal,
      ca: upstream.ca,
    });
    request.body = undefined;
    answer = await sending;
  } catch (error) {
    signal.throwIfAborted();
    const hint = /CERT|SIGNATURE/.test(codeOf(error) ?? "") ? ". For a CA of your own, set NODE_EXTRA_CA_CERTS" : "";
    const why = messageOf(error) || codeOf(error);
    return refusal(502, `agent-compose: connection failed: ${why}${hint}`, { type: UNREACHABLE_ERROR });
  }
  const status = answer.statusCode ?? 502;
  if (status >= 300) {
    const text = await textOf(answer, MAX_ERROR_LENGTH, upstream.key);
    return { status, headers: answer.headers, text, failure: failureOnWire(status, text, answer.headers) };
  }
  sink.head(status, answer.headers);
  for await (const chunk of answer) await sink.write(chunk);
  return undefined;
}

/** What a reply used, where `reader` is absent if none began. `isWhole`: the service ended it itself. */
function usageOf(
  reading: Reading,
  passed: { bytes?: number; isWhole: boolean },
  likely: Tokens,
  price: (tokens: Tokens) => Usage,
): Usage | undefined {
  const { tokens, isCounted, isKnown, end, error, length } = reading;
  if (tokens && isCounted) return price(tokens);
  if (error && !tokens && length === 0) return undefined;
  const written = Math.ceil((isKnown ? length : (passed.bytes ?? 0)) / BYTES_PER_TOKEN);
  const guess = { ...(tokens ?? likely), outputTokens: Math.max(tokens?.outputTokens ?? 0, written) };
  const wasCut = tokens || (isKnown && !(end && passed.isWhole));
  if (wasCut) return { ...price(guess), estimated: true };
  return {
    inputTokens: 0,
    cachedInputTokens: 0,
    outputTokens: 0,
    unmetered: true,
    assumedUsd: countedUsd(price(guess)),
  };
}

/** Sends a request on within the account's caps, and reads the reply on its way to `sink`. */
export async function exchange(request: ModelRequest, account: Account, sink: Sink): Promise<Refused | undefined> {
  const { protocol, upstream, signal } = request;
  const wire = wireOf(request.path);
  if (!wire) return send(request, sink);
  const { model, isTurn, likely } = askedIn(request);
  const pricer = await account.pricer();
  const price = (tokens: Tokens, answered?: string): Usage =>
    pricer(tokens, [answered, model], upstream.origin ?? upstream.baseUrl);
  const backOff = account.backOffMs === undefined ? undefined : new BackOff(upstream);
  const sentAt = performance.now();
  const facts = { protocol, model, isTurn, sentAt };
  let settle: Settle | undefined;
  try {
    await backOff?.wait(signal);
    settle = await account.admit?.({ model: model ?? "", usd: () => countedUsd(price(likely)) }, signal);
  } catch (error) {
    const refused = error instanceof CapReached ? capRefusal(error.park) : undefined;
    account.record({ ...facts, failure: refused?.failure ?? CUT_OFF, wasDropped: !refused });
    if (refused) return refused;
    throw error;
  }
  const reader = new ReplyReader(wire);
  let [refused, isWhole]: [Refused | undefined, boolean] = [undefined, false];
  try {
    refused = await send(request, {
      head: sink.head,
      write(chunk) {
        const written = sink.write(chunk);
        reader.push(chunk);
        return written;
      },
    }).catch((error) => {
      // Codex hangs up at the last event, which can be before the service ends the stream.
      if (signal.aborted && reader.hasAll) return undefined;
      throw error;
    });
    isWhole = true;
    return refused;
  } finally {
    const reading = reader.end(isWhole);
    const usage = refused
      ? undefined
      : usageOf(reading, { bytes: reader.bytes, isWhole }, likely, (tokens) =>
          price({ ...tokens, tier: reading.tier ?? likely.tier }, reading.model),
        );
    const failure = refused?.failure ?? failureIn(reading, isWhole && reader.bytes > 0, upstream.key);
    if (failure?.code === "rate-limit") backOff?.extend(failure.retryAt ?? Date.now() + (account.backOffMs ?? 0));
    try {
      account.record({
        ...facts,
        model: reading.model ?? model,
        usage,
        failure,
        end: reading.end,
        wasDropped: signal.aborted && !isWhole,
      });
    } finally {
      settle?.(countedUsd(usage));
    }
  }
}

export const CUT_OFF: ProviderFailure = { code: "cut-off", message: "the model's answer was cut off" };

/** A reply that cannot be read is no failure: the program may well read it. */
function failureIn(
  { error, end, isKnown }: Reading,
  isWhole: boolean,
  key: string | undefined,
): ProviderFailure | undefined {
  if (error) return failureOnWire(0, key ? error.replaceAll(key, "[key]") : error);
  return end || (isWhole && !isKnown) ? undefined : CUT_OFF;
}
