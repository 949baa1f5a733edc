import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { Environment } from "../../guest/meter/index.js";
import { PROTOCOLS } from "../../guest/meter/index.js";
import { DAEMON_KEYS, readText, UserError } from "../../guest/support/index.js";

const SETTINGS = [...Object.values(PROTOCOLS).flatMap(({ endpoints }) => endpoints), "LLM_API_PROTOCOL"];

/** Model keys and endpoints, by the names of their variables. They stay in the daemon. */
export type Credentials = Record<string, string>;

export function isDaemonKey(name: string): boolean {
  return DAEMON_KEYS.includes(name);
}

const isCredential = (name: string): boolean => isDaemonKey(name) || SETTINGS.includes(name);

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

/** Among the credentials: the text of the file that `NODE_EXTRA_CA_CERTS` named at `up`. The daemon may be older than that. */
export const EXTRA_CA = "EXTRA_CA_PEM";

export function extraCaIn({ NODE_EXTRA_CA_CERTS: path }: Environment, dir: string): Credentials {
  if (!path?.trim()) return {};
  const file = [resolve(path.trim()), resolve(dir, path.trim())].find(existsSync) ?? path;
  const text = readText(file, "the certificates that NODE_EXTRA_CA_CERTS names,");
  if (text.includes("-----BEGIN ")) return { [EXTRA_CA]: text };
  throw new UserError(`NODE_EXTRA_CA_CERTS names ${file}, which holds no certificate in PEM form`);
}
