import { EXIT, messageOf, UserError } from "../../guest/support/index.js";
import { type Forge, type ForgeAccess, ForgeError, type ForgeName, REQUEST_WAIT_MS } from "./forge.js";

const KNOWN_HOSTS: Record<string, ForgeName> = {
  "github.com": "github",
  "gitlab.com": "gitlab",
  "codeberg.org": "gitea",
  "gitea.com": "gitea",
};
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
}

/** Resolves to the forge that hosts a remote. A plain git remote has none. */
export async function forgeOf(
  { url, forge, api, tokenFor }: ForgeChoice,
  signal: AbortSignal,
): Promise<Forge | undefined> {
  const isWeb = /^https?:/i.test(url);
  const [, host = "", whole = url] = /^(?:\w+:\/\/)?(?:[^@/]+@)?([^/:]+)(?::\d+(?=\/))?[:/](.*)$/.exec(url) ?? [];
  const steps = whole
    .replace(/(\.git)?\/*$/, "")
    .split("/")
    .filter(Boolean);
  const origin = isWeb ? new URL(url).origin : `https://${host}`;
  // Gitea may be served below a path, and GitLab's groups nest.
  const apiOf = (name: ForgeName): string =>
    api?.replace(/\/+$/, "") ??
    (host === "github.com"
      ? "https://api.github.com"
      : [origin, ...(name === "gitea" ? steps.slice(0, -2) : [])].join("/") + API_PATHS[name]);
  const name = forge ?? KNOWN_HOSTS[host.toLowerCase()] ?? (isWeb || api ? await recognised(apiOf, signal) : undefined);
  if (!name || name === "git") return undefined;
  const path = steps.slice(name === "gitlab" ? 0 : -2).join("/");
  return (await OPENERS[name]())({ api: apiOf(name), path, token: tokenFor(name, host), signal });
}

/** A server that is down must not pass for a plain remote. */
async function recognised(apiOf: (name: ForgeName) => string, signal: AbortSignal): Promise<ForgeName | undefined> {
  const byPath = (Object.keys(API_PATHS) as ForgeName[]).filter((name) => apiOf(name).endsWith(API_PATHS[name]));
  if (byPath.length === 0)
    throw new UserError(`cannot tell which forge is at ${apiOf("github")}: name it with forge`, EXIT.failed);
  for (const name of byPath) {
    const limit = AbortSignal.any([signal, AbortSignal.timeout(REQUEST_WAIT_MS)]);
    const response = await fetch(apiOf(name) + SIGNS[name], { signal: limit, redirect: "manual" }).catch((error) => {
      throw new ForgeError(apiOf(name), undefined, messageOf(error.cause ?? error));
    });
    const said = await response.text();
    if (response.status >= 500 || response.status === 429) throw new ForgeError(apiOf(name), response.status, said);
    if ([200, 401, 403].includes(response.status) && response.headers.get("content-type")?.includes("json"))
      return name;
  }
  return undefined;
}
