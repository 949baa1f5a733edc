import { PROTOCOL_KEYS } from "../support/model-keys.js";

export type Environment = Record<string, string | undefined>;

export interface Access {
  key?: string;
  baseUrl?: string;
  /** The key goes in `Authorization`, although the protocol has a header of its own. */
  bearer?: boolean;
  /** What the endpoint has after its `?`, such as Azure's `api-version`. */
  query?: string;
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
  const [address, query] = env[endpointName]?.trim().split(/\?(.*)/) ?? [];
  const endpoint = address?.replace(/\/+$/, "");
  return {
    key: env[keyName]?.trim(),
    baseUrl: endpoint && baseUrlOf(protocol, endpoint),
    query,
    bearer: keyName === "ANTHROPIC_AUTH_TOKEN",
  };
}

/** People give a bare host, a base URL, or the URL of a route. Only OpenAI's base URL has the version in it. */
function baseUrlOf(protocol: Protocol, endpoint: string): string {
  if (protocol !== "openai") return endpoint.replace(/\/v1(beta)?(\/messages)?$/, "");
  const base = endpoint.replace(/\/(responses|chat\/completions)$/, "");
  return /^https?:\/\/[^/]+$/i.test(base) ? `${base}/v1` : base;
}

export function keyHeaders(
  protocol: Protocol,
  { key, bearer, query = "", baseUrl = "" }: Access,
): Record<string, string> {
  if (!key) return {};
  // Azure's older routes take a key in a header of their own.
  if (protocol === "openai" && (query.includes("api-version=") || /^https:\/\/[^/]+\.azure\.com\//i.test(baseUrl)))
    return { authorization: `Bearer ${key}`, "api-key": key };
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

/** The protocols that are set up, each with its endpoint. That is empty for the maker's own service, where none is named. */
export type ModelServices = Partial<Record<Protocol, string>>;

export function servicesIn(env: Environment): ModelServices {
  const found = PROTOCOL_NAMES.map((protocol) => [protocol, accessOf(protocol, env)] as const);
  return Object.fromEntries(
    found.flatMap(([protocol, { key, baseUrl }]) => (key || baseUrl ? [[protocol, baseUrl ?? ""]] : [])),
  );
}

/** Whether OpenAI's protocol leads to somebody else's server, which has model names of its own. */
export function hasReseller({ openai }: ModelServices): boolean {
  return Boolean(openai) && !`${openai}/`.startsWith("https://api.openai.com/");
}

/**
 * How to reach a model, for a client that speaks every protocol. A name goes to its maker's protocol, or to the one
 * that a prefix such as `anthropic/` names. Where that is not set up, a reseller gets the name whole.
 */
export function servedModel(model: string, env: Environment, services: ModelServices): ServedModel {
  const [prefix = "", named] = Object.entries(PREFIXES).find(([start]) => model.startsWith(start)) ?? [];
  const maker = named ?? (model.startsWith("claude") ? "anthropic" : model.startsWith("gemini") ? "gemini" : "openai");
  const isResold = services[maker] === undefined && hasReseller(services);
  const [protocol, name] = isResold ? (["openai", model] as const) : [maker, model.slice(prefix.length)];
  if (protocol !== "openai") return { protocol, wire: protocol, name };
  // OpenAI's own newer models need Responses, while most other servers have Chat Completions alone.
  const asked = env.LLM_API_PROTOCOL?.trim().toLowerCase();
  const responses = asked ? asked === "responses" : /^(gpt-\d|o\d|codex)/.test(name);
  return { protocol, wire: responses ? "responses" : "chat", name };
}

export interface Upstream extends Access {
  baseUrl: string;
  /** The service behind it, where it is a gateway. Its prices count. */
  origin?: string;
  headers?: Record<string, string>;
  /** Certificates to trust beside the usual ones, in PEM. */
  ca?: string;
}

export function urlAt({ baseUrl, query }: Upstream, path: string): URL {
  const url = new URL(baseUrl + path);
  for (const [name, value] of new URLSearchParams(query)) url.searchParams.set(name, value);
  return url;
}

/** The services that `upstreamOf` leads to, as anybody may be told them: an endpoint's path can hold a secret. */
export function servicesOf(upstreamOf: (protocol: Protocol) => Upstream | undefined): ModelServices {
  return Object.fromEntries(
    PROTOCOL_NAMES.flatMap((protocol) => {
      const baseUrl = upstreamOf(protocol)?.baseUrl;
      return baseUrl ? [[protocol, URL.canParse(baseUrl) ? new URL(baseUrl).origin : ""]] : [];
    }),
  );
}

/**
 * Where a protocol's requests go. `own` are layers that may be mixed, such as an agent's and then its project's.
 * `shared` counts only when those name no endpoint, since its key is not meant for anybody else's server.
 */
export function upstreamIn(protocol: Protocol, own: Environment[], shared: Environment = {}): Upstream | undefined {
  const layers = own.map((env) => accessOf(protocol, env));
  if (!layers.some((layer) => layer.baseUrl)) layers.push(accessOf(protocol, shared));
  const keyed = layers.find((layer) => layer.key);
  const { baseUrl, query } = layers.find((layer) => layer.baseUrl) ?? {};
  return keyed || baseUrl ? { ...keyed, query, baseUrl: baseUrl ?? PROTOCOLS[protocol].baseUrl } : undefined;
}
