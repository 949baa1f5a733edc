import { mkdir } from "node:fs/promises";
import { resolve } from "node:path";
import { execa } from "execa";
import { clip, oneLine, UserError } from "../../guest/support/index.js";

// Fetches what a workspace or a skill is made from. Credentials go in a header, and so into no file.

export interface RemoteSource {
  url?: string;
  ref?: string;
  username?: string;
  password?: string;
  token?: string;
}

const GIT_WAIT_MS = 30 * 60_000;

/** A `${NAME}` that `up` could not fill in is looked up in the daemon's own environment. */
function credential(given: string | undefined): string | undefined {
  const name = /^\$\{(\w+)\}$/.exec(given ?? "")?.[1];
  if (name && process.env[name] === undefined)
    throw new UserError(`${name} is not set: set it or put it in .env, and run "agent-compose up" again`, 1);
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
  url.username = "";
  url.password = "";
  if (!username && !password) return { url: url.href };
  const login = Buffer.from(`${username || "x-access-token"}:${password}`).toString("base64");
  return { url: url.href, authorization: token && tokenAs === "bearer" ? `Bearer ${token}` : `Basic ${login}` };
}

/** Clones into `dir`, which must be empty. A relative path as the URL starts at `projectDir`. */
export async function clone(
  source: RemoteSource,
  projectDir: string,
  dir: string,
  signal?: AbortSignal,
): Promise<void> {
  const { url, authorization } = accessTo(source, "password");
  const header = authorization && {
    GIT_CONFIG_COUNT: "1",
    GIT_CONFIG_KEY_0: `http.${url}.extraHeader`,
    GIT_CONFIG_VALUE_0: `Authorization: ${authorization}`,
  };
  const git = async (...args: string[]): Promise<void> => {
    const env = { GIT_TERMINAL_PROMPT: "0", GIT_ALLOW_PROTOCOL: "file:git:http:https:ssh", ...header };
    const options = {
      cwd: dir,
      env,
      stdin: "ignore",
      reject: false,
      timeout: GIT_WAIT_MS,
      cancelSignal: signal,
    } as const;
    const { failed, stderr, shortMessage } = await execa("git", args, options);
    if (failed) throw new UserError(`cannot clone ${url}: ${clip(oneLine(stderr || String(shortMessage)), 1000)}`, 1);
  };
  await mkdir(dir, { recursive: true });
  // With hard links, a guest's writes would reach the objects of a repository on this machine.
  await git("clone", "--quiet", "--no-hardlinks", "--", url.includes(":") ? url : resolve(projectDir, url), ".");
  if (!source.ref) return;
  await git("checkout", "--quiet", source.ref, "--").catch(async () => {
    await git("fetch", "--quiet", "origin", String(source.ref)); // Such as a pull request's, which no clone brings.
    await git("checkout", "--quiet", "FETCH_HEAD", "--");
  });
}
