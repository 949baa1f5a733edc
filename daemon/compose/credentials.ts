import type { Environment } from "../../guest/meter/index.js";
import { PROTOCOLS } from "../../guest/meter/index.js";
import { MODEL_KEYS } from "../../guest/support/index.js";

const SETTINGS = [...Object.values(PROTOCOLS).flatMap(({ endpoints }) => endpoints), "LLM_API_PROTOCOL"];

/** Model keys and endpoints, by the names of their variables. They stay in the daemon. */
export type Credentials = Record<string, string>;

export function isModelKey(name: string): boolean {
  return MODEL_KEYS.includes(name);
}

const isCredential = (name: string): boolean => isModelKey(name) || SETTINGS.includes(name);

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
