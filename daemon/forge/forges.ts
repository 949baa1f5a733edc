import { EXIT, UserError } from "../../guest/support/index.js";
import { type Forge, type ForgeAccess, ForgeError, type ForgeName } from "./forge.js";
import { Moved, sendToForge } from "./http.js";

const KNOWN_HOSTS: Record<string, ForgeName> = {
  "github.com": "github",
  "gitlab.com": "gitlab",
  "codeberg.org": "gitea",
  "gitea.com": "gitea",
};
/** These take SSH on the port of HTTPS, for networks that allow no other. */
const SSH_HOSTS: Record<string, string> = { "ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com" };
const SSH_ADDRESS = /^((git\+)?ssh(\+git)?:\/\/|[^/:]+:(?!\/\/))/i;
const API_PATHS: Record<ForgeName, string> = { gitea: "/api/v1", gitlab: "/api/v4", github: "/api/v3" };
/** Each of these answers in JSON, with or without a login. */
const SIGNS: Record<ForgeName, string> = { gitea: "/version", gitlab: "/version", github: "/meta" };

const OPENERS: Record<ForgeName, () => Promise<(access: ForgeAccess) => Forge>> = {
  github: async () => (await import("./github.js")).github,
  gitlab: async () => (await import("./gitlab.js")).gitlab,
  gitea: async () => (await import("./gitea.js")).gitea,
};

export interface ForgeChoice {
  url: string;
  forge?: ForgeName | "git";
  api?: string;
  /** Returns the token for a forge, or an error that says where to put one. */
  tokenFor(name: ForgeName, host: string): string;
  failsAtLimit?: boolean;
}

/** Returns the host of a repository's address, be that for the web or for SSH, and the steps of its path. */
export function locate(url: string): { host: string; steps: string[] } {
  const [, named = "", path = url] = /^(?:\w+:\/\/)?(?:[^@/]+@)?([^/:]+)(?::\d+(?=\/))?[:/](.*)$/.exec(url) ?? [];
  const steps = path
    .replace(/(\.git)?\/*$/, "")
    .split("/")
    .filter(Boolean);
  return { host: SSH_HOSTS[named.toLowerCase()] ?? named.toLowerCase(), steps };
}

/** This is the same however the address is written. */
export function repositoryKeyOf(url: string): string {
  const { host, steps } = locate(url);
  return [host, ...steps].join("/").toLowerCase();
}

export function apiOf(name: ForgeName, url: string, api: string | undefined): string {
  const { host, steps } = locate(url);
  if (api || host === "github.com") return api?.replace(/\/+$/, "") ?? "https://api.github.com";
  const origin = /^https?:/i.test(url) ? new URL(url).origin : `https://${host}`;
  // Gitea may be served below a path, and GitLab's groups nest.
  return [origin, ...(name === "gitea" ? steps.slice(0, -2) : [])].join("/") + API_PATHS[name];
}

/** Resolves to the kind of forge that hosts a remote, which is `git` for a plain one. */
export async function forgeNameOf(
  { url, forge, api }: Pick<ForgeChoice, "url" | "forge" | "api">,
  signal: AbortSignal,
): Promise<ForgeName | "git"> {
  const { host } = locate(url);
  const mayAsk = /^https?:/i.test(url) || api;
  const name =
    forge ?? KNOWN_HOSTS[host] ?? (mayAsk ? await recognised((one) => apiOf(one, url, api), signal) : undefined);
  // An SSH address says nothing of a web server, and its host may be an alias that only ssh knows.
  if (!name && (api || SSH_ADDRESS.test(url)))
    throw new UserError(
      `cannot tell which forge hosts ${url}: set publish.forge (on the host AGENT_COMPOSE_FORGE) to github, gitlab or gitea, or to git to only push`,
      EXIT.failed,
    );
  return name ?? "git";
}

/** Resolves to the forge that hosts a remote. A plain git remote has none. */
export async function forgeOf(choice: ForgeChoice, signal: AbortSignal): Promise<Forge | undefined> {
  const name = await forgeNameOf(choice, signal);
  if (name === "git") return undefined;
  const { url, api, tokenFor, failsAtLimit } = choice;
  const { host, steps } = locate(url);
  const path = steps.slice(name === "gitlab" ? 0 : -2).join("/");
  return (await OPENERS[name]())({
    api: apiOf(name, url, api),
    path,
    token: tokenFor(name, host),
    signal,
    failsAtLimit,
  });
}

/** A server that is down, or that has moved, must not pass for a plain remote. */
async function recognised(apiOf: (name: ForgeName) => string, signal: AbortSignal): Promise<ForgeName | undefined> {
  const byPath = (Object.keys(API_PATHS) as ForgeName[]).filter((name) => apiOf(name).endsWith(API_PATHS[name]));
  if (byPath.length === 0)
    throw new UserError(`cannot tell which forge is at ${apiOf("github")}: name it with forge`, EXIT.failed);
  let moved: Moved | undefined;
  for (const name of byPath) {
    const reply = await sendToForge(apiOf(name) + SIGNS[name], {}, signal).catch((error) => {
      if (!(error instanceof Moved)) throw error;
      moved = error;
    });
    if (!reply) continue;
    const { status, headers, text } = reply;
    if (status >= 500 || status === 429) throw new ForgeError(apiOf(name), status, text);
    if ([200, 401, 403].includes(status) && headers["content-type"]?.includes("json")) return name;
  }
  if (moved) throw moved;
  return undefined;
}
