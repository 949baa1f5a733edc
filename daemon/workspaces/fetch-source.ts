// Reaching a remote source. Credentials go in a header, and so into no file.

import { mkdir } from "node:fs/promises";
import { isAbsolute, resolve } from "node:path";
import { Git } from "../../guest/code/index.js";
import { EXIT, MINUTE, messageOf, UserError } from "../../guest/support/index.js";

export interface RemoteSource {
  url?: string;
  ref?: string;
  username?: string;
  password?: string;
  token?: string;
}

const GIT_WAIT_MS = 30 * MINUTE;
const NETWORK_PROTOCOLS = "git:http:https:ssh";

/** A `${NAME}` that `up` could not fill in is looked up in the daemon's own environment. */
export function credential(given: string | undefined): string | undefined {
  const name = /^\$\{(\w+)\}$/.exec(given ?? "")?.[1];
  if (name && process.env[name] === undefined)
    throw new UserError(`${name} is not set: set it or put it in .env, and run "agent-compose up" again`, EXIT.failed);
  return (name ? process.env[name] : given) || undefined;
}

/** A source's address without a login, and the `Authorization` header for it. Git hosts take a token as a password. */
export function accessTo(
  source: RemoteSource,
  tokenAs: "bearer" | "password",
): { url: string; authorization?: string } {
  const given = source.url ?? "";
  if (!/^https?:\/\//i.test(given)) return { url: given };
  const url = new URL(given);
  const token = credential(source.token);
  const username = credential(source.username) ?? decodeURIComponent(url.username);
  const password = token ?? credential(source.password) ?? decodeURIComponent(url.password);
  if (!username && !password) return { url: addressOf(given, "") };
  const login = Buffer.from(`${username || "x-access-token"}:${password}`).toString("base64");
  return {
    url: addressOf(given, ""),
    authorization: token && tokenAs === "bearer" ? `Bearer ${token}` : `Basic ${login}`,
  };
}

/** With no login in it. A relative path starts at `projectDir`. */
export function addressOf(url: string, projectDir: string): string {
  if (!/^https?:\/\//i.test(url)) return url.includes(":") ? url : resolve(projectDir, url);
  return Object.assign(new URL(url), { username: "", password: "" }).href;
}

export const isLocalAddress = (url: string): boolean => isAbsolute(url) || url.startsWith("file:");

/** A git that can reach a source, and its submodules on the same server. Only a local source may name local ones. */
export function reaching(
  git: Git,
  source: RemoteSource,
  projectDir: string,
  signal?: AbortSignal,
): { git: Git; url: string } {
  const { authorization } = accessTo(source, "password");
  const url = addressOf(source.url ?? "", projectDir);
  const header = authorization && {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: `http.${new URL(url).origin}/.extraHeader`,
    GIT_CONFIG_VALUE_0: `Authorization: ${authorization}`,
  };
  const env = { GIT_ALLOW_PROTOCOL: isLocalAddress(url) ? `file:${NETWORK_PROTOCOLS}` : NETWORK_PROTOCOLS, ...header };
  const limit = AbortSignal.timeout(GIT_WAIT_MS);
  return { url, git: git.with({ env, signal: signal ? AbortSignal.any([signal, limit]) : limit }) };
}

/** Clones into `dir`, which must be empty. */
export async function clone(
  source: RemoteSource,
  projectDir: string,
  dir: string,
  signal?: AbortSignal,
): Promise<void> {
  const { git, url } = reaching(new Git(dir), source, projectDir, signal);
  await mkdir(dir, { recursive: true });
  try {
    await git.run(["clone", "--quiet", "--", url, "."]);
    if (!source.ref || (await git.maybe(["checkout", "--quiet", source.ref, "--"])) !== undefined) return;
    await git.run(["fetch", "--quiet", "origin", source.ref]); // Such as a pull request's, which no clone brings.
    await git.run(["checkout", "--quiet", "FETCH_HEAD", "--"]);
  } catch (error) {
    throw new UserError(`cannot clone ${url}: ${messageOf(error)}`, EXIT.failed);
  }
}
