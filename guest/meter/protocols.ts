import { PROTOCOL_KEYS } from "../support/model-keys.js";

export type Environment = Record<string, string | undefined>;

export interface Access {
  key?: string;
  baseUrl?: string;
  /** The key goes in `Authorization`, although the protocol has a header of its own. */
  bearer?: boolean;
}

/** The model protocols. The first variable of a list that is set counts, and `usual…` is the one that programs read. */
export const PROTOCOLS = {
  openai: {
    baseUrl: "https://api.openai.com/v1",
    keys: PROTOCOL_KEYS.openai,
    endpoints: ["LLM_API_ENDPOINT", "OPENAI_BASE_URL"],
    usualKey: "OPENAI_API_KEY",
    usualEndpoint: "OPENAI_BASE_URL",
  },
  anthropic: {
    baseUrl: "https://api.anthropic.com",
    keys: PROTOCOL_KEYS.anthropic,
    endpoints: ["ANTHROPIC_BASE_URL"],
    usualKey: "ANTHROPIC_API_KEY",
    usualEndpoint: "ANTHROPIC_BASE_URL",
  },
  gemini: {
    baseUrl: "https://generativelanguage.googleapis.com",
    keys: PROTOCOL_KEYS.gemini,
    endpoints: ["GOOGLE_GEMINI_BASE_URL"],
    usualKey: "GEMINI_API_KEY",
    usualEndpoint: "GOOGLE_GEMINI_BASE_URL",
  },
};
export type Protocol = keyof typeof PROTOCOLS;
export const PROTOCOL_NAMES = Object.keys(PROTOCOLS) as Protocol[];

/** The key and endpoint for a protocol that an environment holds. */
export function accessOf(protocol: Protocol, env: Environment): Access {
  const { keys, endpoints } = PROTOCOLS[protocol];
  const [keyName = "", endpointName = ""] = [keys, endpoints].map((names) => names.find((name) => env[name]?.trim()));
  const endpoint = env[endpointName]?.trim().replace(/\/+$/, "");
  return {
    key: env[keyName]?.trim(),
    baseUrl: endpoint && baseUrlOf(protocol, endpoint),
    bearer: keyName === "ANTHROPIC_AUTH_TOKEN",
  };
}

/** People give a bare host, a base URL, or the URL of a route. Only OpenAI's base URL has the version in it. */
function baseUrlOf(protocol: Protocol, endpoint: string): string {
  if (protocol !== "openai") return endpoint.replace(/\/v1(beta)?(\/messages)?$/, "");
  const base = endpoint.replace(/\/(responses|chat\/completions)$/, "");
  return /^https?:\/\/[^/]+$/i.test(base) ? `${base}/v1` : base;
}

export function keyHeaders(protocol: Protocol, { key, bearer }: Access): Record<string, string> {
  if (!key) return {};
  if (protocol === "openai" || bearer) return { authorization: `Bearer ${key}` };
  return { [protocol === "anthropic" ? "x-api-key" : "x-goog-api-key"]: key };
}

/** The form of a request: OpenAI's protocol has two. */
export type Wire = "responses" | "chat" | "anthropic" | "gemini";

export interface ServedModel {
  protocol: Protocol;
  wire: Wire;
  /** As the service knows it. */
  name: string;
}

const PREFIXES: Record<string, Protocol> = {
  "openai/": "openai",
  "anthropic/": "anthropic",
  "google/": "gemini",
  "gemini/": "gemini",
};

/**
 * How to reach a model, for a client that speaks every protocol. A prefix such as `anthropic/` decides. Without one,
 * a name goes to its maker's protocol if `has` says that this is set up, and else to OpenAI's, which resellers speak.
 */
export function servedModel(model: string, env: Environment, has: (protocol: Protocol) => boolean): ServedModel {
  const [prefix = "", named] = Object.entries(PREFIXES).find(([start]) => model.startsWith(start)) ?? [];
  const name = model.slice(prefix.length);
  const maker = name.startsWith("claude") ? "anthropic" : name.startsWith("gemini") ? "gemini" : "openai";
  const protocol = named ?? (has(maker) || !has("openai") ? maker : "openai");
  if (protocol !== "openai") return { protocol, wire: protocol, name };
  // OpenAI's own newer models need Responses, while most other servers have Chat Completions alone.
  const asked = env.LLM_API_PROTOCOL?.trim().toLowerCase();
  const responses = asked ? asked === "responses" : /^(gpt-\d|o\d|codex)/.test(name);
  return { protocol, wire: responses ? "responses" : "chat", name };
}

export type Upstream = Access & { baseUrl: string };

/**
 * Where a protocol's requests go. `own` are layers that may be mixed, such as an agent's and then its project's.
 * `shared` counts only when those name no endpoint, since its key is not meant for anybody else's server.
 */
export function upstreamIn(protocol: Protocol, own: Environment[], shared: Environment = {}): Upstream | undefined {
  const layers = own.map((env) => accessOf(protocol, env));
  if (!layers.some((layer) => layer.baseUrl)) layers.push(accessOf(protocol, shared));
  const keyed = layers.find((layer) => layer.key);
  const baseUrl = layers.find((layer) => layer.baseUrl)?.baseUrl;
  return keyed || baseUrl ? { ...keyed, baseUrl: baseUrl ?? PROTOCOLS[protocol].baseUrl } : undefined;
}
