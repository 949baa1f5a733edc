import { posix } from "node:path";
import { commitTree, type Git, type Pin, shallowOf, submodulesOf, usesLfs } from "../../guest/code/index.js";
import { EXIT, sha256, UserError } from "../../guest/support/index.js";
import { causeOf, type RemoteSource, reaching } from "./fetch-source.js";
import { Mirror } from "./mirror.js";
import type { Fetched } from "./origin.js";

const MAX_SUBMODULE_DEPTH = 8;

/** Fetches a `git` workspace into its mirror. `checkout` is an event's commit or ref, in place of the workspace's own. */
export async function fetchGitSource(
  mirror: Mirror,
  source: RemoteSource,
  projectDir: string,
  checkout: string | undefined,
  signal?: AbortSignal,
): Promise<Fetched> {
  const { git, url } = reaching(mirror.git, source, projectDir, signal);
  const space = Mirror.spaceOf(url);
  let hasLfs = false;

  /** Addresses come from the `trusted` commit alone, since an event's could name any that the daemon can reach. */
  const pinAt = async (address: string, commit: string, trusted: string, depth: number): Promise<Pin> => {
    if (depth > MAX_SUBMODULE_DEPTH)
      throw new UserError(`its submodules are nested more than ${MAX_SUBMODULE_DEPTH} deep`);
    const [isLfs, submodules] = await Promise.all([usesLfs(git, commit), submodulesOf(git, commit)]);
    if (isLfs) {
      const server = await git.maybe(["config", "--blob", `${trusted}:.lfsconfig`, "lfs.url"]);
      await mirror.fetchLfs(git, address, commit, server ? [`lfs.url=${server}`] : []);
      hasLfs = true;
    }
    const pin: Pin = { commit, origin: address, shallow: shallowOf({ commonDir: mirror.dir }), nested: {} };
    const [urls, known] =
      submodules.size > 0 ? [await submoduleUrls(git, trusted, address), await submodulesOf(git, trusted)] : [];
    for (const [path, at] of submodules) {
      const inner = urls?.get(path);
      if (!inner) continue;
      const innerTrusted = known?.get(path) ?? at;
      for (const wanted of new Set([at, innerTrusted])) await ensure(mirror, git, inner, wanted);
      pin.nested[path] = await pinAt(inner, at, innerTrusted, depth + 1);
    }
    return pin;
  };

  try {
    const outside = git.with({ env: { GIT_DIR: undefined } }, "/");
    await mirror.make(async () => /^\w+/.exec(await outside.run(["ls-remote", "--heads", "--", url]))?.[0]);
    await mirror.fetch(git, url, [`refs/heads/*:${space}/heads/*`, `refs/tags/*:${space}/tags/*`]);
    const own = await resolveRef(mirror, git, url, source.ref);
    const at = checkout === undefined ? own : { commit: (await resolveRef(mirror, git, url, checkout)).commit };
    return { pin: { ...(await pinAt(url, at.commit, own.commit, 0)), ...at }, space, hasLfs };
  } catch (error) {
    signal?.throwIfAborted();
    throw new UserError(`cannot fetch ${url}: ${causeOf(error, source)}`, EXIT.failed);
  }
}

async function resolveRef(
  mirror: Mirror,
  git: Git,
  url: string,
  ref: string | undefined,
): Promise<Pick<Pin, "commit" | "branch">> {
  const space = Mirror.spaceOf(url);
  const name = (ref ?? (await defaultBranchOf(git, url)) ?? "HEAD").replace(/^refs\/heads\//, "");
  const onBranch = await git.commitOf(`${space}/heads/${name}`);
  if (onBranch) return { commit: onBranch, branch: name };
  const known =
    (await git.commitOf(`${space}/tags/${name}`)) ??
    (/^[0-9a-f]{7,64}$/i.test(name) ? await git.commitOf(name) : undefined);
  if (known) return { commit: known };
  if (!ref && !(await git.run(["ls-remote", "--", url])))
    return { commit: await commitTree(git, await git.emptyTree(), [], "Empty", 0), branch: "main" };
  // Such as a pull request's, which is on no branch.
  const landing = `${space}/other/${sha256(name).slice(0, 16)}`;
  await mirror.fetch(git, url, [`${name}:${landing}`]);
  const commit = String(await git.commitOf(landing));
  await git.run(["update-ref", "-d", landing]);
  return { commit };
}

async function defaultBranchOf(git: Git, url: string): Promise<string | undefined> {
  return /^ref: refs\/heads\/(\S+)\tHEAD$/m.exec(await git.run(["ls-remote", "--symref", "--", url, "HEAD"]))?.[1];
}

async function ensure(mirror: Mirror, git: Git, url: string, commit: string): Promise<void> {
  const space = Mirror.spaceOf(url);
  if (!(await git.commitOf(commit))) await mirror.fetch(git, url, [`refs/heads/*:${space}/heads/*`]);
  if (!(await git.commitOf(commit))) await mirror.fetch(git, url, [commit]);
}

/** By their paths. One that is not to be checked out is left out. */
async function submoduleUrls(git: Git, commit: string, parent: string): Promise<Map<string, string>> {
  const printed = await git.maybe(["config", "--blob", `${commit}:.gitmodules`, "-z", "--list"]);
  const settings = new Map(
    (printed ?? "").split("\0").map((entry) => [entry.split("\n", 1).join(), entry.slice(entry.indexOf("\n") + 1)]),
  );
  const beside = (url: string): string => {
    if (!/^\.\.?\//.test(url)) return url;
    const [, server = "", path = ""] = /^(\w+:\/\/[^/]*|[^/]+:)?(.*)$/.exec(parent) ?? [];
    return server + posix.join(path, url);
  };
  return new Map(
    [...settings].flatMap(([key, path]) => {
      const [url, update] = ["url", "update"].map((name) => settings.get(key.replace(/path$/, name)));
      return key.endsWith(".path") && url && update !== "none" ? [[path, beside(url)]] : [];
    }),
  );
}
