import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { git } from "../../code/checkout.js";
import { RunFault } from "../../journal/faults.js";
import { MB } from "../../support/text.js";
import type { PinnedWorkspace } from "./protocol.js";
import type { SharedStore } from "./shared-store.js";

// Commits travel as packs, and not as bundles, which cannot be made of a shallow clone.

const MAX_PACK_BYTES = 256 * MB;

/** `revisions` are as `git rev-list` takes them. */
export async function packOf(repository: string, ...revisions: string[]): Promise<Buffer> {
  const done = await execa("git", ["pack-objects", "--revs", "--stdout", "--quiet", "--threads=1"], {
    cwd: repository,
    input: `${revisions.join("\n")}\n`,
    encoding: "buffer",
    stripFinalNewline: false,
    maxBuffer: MAX_PACK_BYTES,
    reject: false,
  });
  if (!done.failed) return Buffer.from(done.stdout);
  const why = done.isMaxBuffer
    ? `it is larger than ${MAX_PACK_BYTES / MB} MB: use a shallow clone`
    : Buffer.from(done.stderr);
  throw new RunFault("git", `cannot pack the repository ${repository}: ${why}`);
}

export async function takePack(repository: string, pack: Buffer): Promise<void> {
  const done = await execa("git", ["index-pack", "--stdin"], { cwd: repository, input: pack, reject: false });
  if (done.failed)
    throw new RunFault("git", `cannot add commits to ${repository}: ${done.stderr || done.shortMessage}`);
}

/** Puts a workspace's HEAD into the store. Outside git there is nothing to pin. */
export async function pinWorkspace(
  dir: string,
  store: SharedStore,
  warn: (message: string) => void,
): Promise<PinnedWorkspace | null> {
  const facts = await git(dir, "rev-parse", "HEAD", "--git-path", "shallow", "--show-prefix").catch(() => undefined);
  if (facts === undefined) {
    warn(`${dir} has no git commit, so workers get an empty workspace`);
    return null;
  }
  const [commit = "", shallowPath = "", prefix = ""] = facts.split("\n");
  if (await git(dir, "--no-optional-locks", "status", "--porcelain")) {
    warn(`workers get the commit ${commit.slice(0, 12)}, without the changes that are not committed`);
  }
  const shallowFile = resolve(dir, shallowPath);
  const shallow = existsSync(shallowFile) ? readFileSync(shallowFile, "utf8") : "";
  return { commit, prefix, shallow, pack: await store.put(await packOf(dir, commit)) };
}

/** Makes `dir` a checkout of a pinned workspace. It appears whole, or not at all. */
export async function unpackWorkspace(
  dir: string,
  { commit, prefix, shallow }: PinnedWorkspace,
  pack: Buffer,
): Promise<void> {
  const partial = `${dir}.partial`;
  rmSync(partial, { recursive: true, force: true });
  mkdirSync(join(partial, prefix), { recursive: true });
  await git(partial, "init", "--quiet");
  if (shallow) writeFileSync(join(partial, ".git/shallow"), shallow);
  await takePack(partial, pack);
  await git(partial, "checkout", "--quiet", "-B", "pinned", commit);
  renameSync(partial, dir);
}
