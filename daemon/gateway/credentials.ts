import { OPENAI_BASE_URL, openAiAccess } from "../../guest/providers/openai.js";

const KEYS = [
  "LLM_API_KEY",
  "OPENAI_API_KEY",
  "CODEX_API_KEY",
  "ANTHROPIC_API_KEY",
  "ANTHROPIC_AUTH_TOKEN",
  "OPENROUTER_API_KEY",
  "AZURE_OPENAI_API_KEY",
  "GOOGLE_API_KEY",
  "GEMINI_API_KEY",
];
const ENDPOINTS = ["LLM_API_ENDPOINT", "OPENAI_BASE_URL"];

/** Model keys and endpoints, by the names of their variables. They stay in the daemon. */
export type Credentials = Record<string, string>;
type Environment = Record<string, string | undefined>;

export function isModelKey(name: string): boolean {
  return KEYS.includes(name);
}

const isCredential = (name: string): boolean => isModelKey(name) || ENDPOINTS.includes(name);

function pick(env: Environment, wanted: (name: string, value: string) => boolean): Record<string, string> {
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value !== undefined && wanted(name, value) ? [[name, value]] : [])),
  );
}

export function credentialsIn(env: Environment): Credentials {
  return pick(env, (name, value) => isCredential(name) && value.trim() !== "");
}

export function withoutCredentials(env: Environment): Record<string, string> {
  return pick(env, (name) => !isCredential(name));
}

export interface Upstream {
  baseUrl: string;
  key?: string;
}

/**
 * Where OpenAI-protocol requests go. `own` are the agent's credentials and then the project's, and may be mixed.
 * The daemon's count only when those name no endpoint, since its key is not meant for anybody else's server.
 */
export function openAiUpstream(own: Credentials[], daemon: Environment): Upstream | undefined {
  const layers = own.map(openAiAccess);
  const key = layers.find((layer) => layer.key)?.key;
  const baseUrl = layers.find((layer) => layer.baseUrl)?.baseUrl;
  if (baseUrl) return { baseUrl, key };
  const shared = openAiAccess(daemon);
  return key || shared.key || shared.baseUrl
    ? { baseUrl: shared.baseUrl ?? OPENAI_BASE_URL, key: key ?? shared.key }
    : undefined;
}
