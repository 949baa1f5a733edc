import { existsSync, rmSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { isAbsolute, join } from "node:path";
import { pathToFileURL } from "node:url";
import { Git, linkOrCopy, makeBare } from "../../guest/code/index.js";
import { EXIT, filesBelow, sha256, UserError } from "../../guest/support/index.js";

const MOST_PACKS = 50;
// Explicit, since Git LFS may be installed without being switched on for this user.
const LFS_FILTER = ["filter.lfs.process=git-lfs filter-process", "filter.lfs.required=true"];

/**
 * The daemon's own repository for one source and its submodules. Nothing is ever pruned from it, since checkouts and
 * snapshots lean on commits that the source may since have dropped.
 */
export class Mirror {
  readonly git: Git;
  readonly objects: string;
  readonly lfs: string;

  constructor(readonly dir: string) {
    this.objects = join(dir, "objects");
    this.lfs = join(dir, "lfs");
    this.git = new Git(dir, { env: { GIT_DIR: dir }, settings: ["gc.pruneExpire=never"] });
  }

  /** Makes it, unless it is there. `anyObject` names an object of the source, which shows the hash that it uses. */
  async make(anyObject: () => Promise<string | undefined>): Promise<void> {
    if (!existsSync(this.objects)) await makeBare(this.dir, await anyObject());
  }

  /** Clears the locks of a git that was killed. Only one task at a time writes to a mirror. */
  unlock(): void {
    const locks = [
      ...filesBelow(join(this.dir, "refs"), /\.lock$/),
      ...["index", "shallow", "packed-refs"].map((name) => join(this.dir, `${name}.lock`)),
    ];
    for (const lock of locks) rmSync(lock, { force: true });
  }

  /** Where one repository's refs are kept. */
  static spaceOf(address: string): string {
    return `refs/sources/${sha256(address).slice(0, 16)}`;
  }

  async fetch(git: Git, url: string, refspecs: string[], flags: string[] = []): Promise<void> {
    await git.run([
      "fetch",
      "--quiet",
      "--force",
      "--prune",
      "--no-tags",
      "--update-shallow",
      "--no-write-fetch-head",
      "--no-recurse-submodules",
      ...flags,
      "--",
      url,
      ...refspecs,
    ]);
  }

  /** `settings` may name another server for them. */
  async fetchLfs(git: Git, url: string, commit: string, settings: string[]): Promise<void> {
    await needLfs(git, url);
    const remote = `remote.origin.url=${isAbsolute(url) ? pathToFileURL(url) : url}`;
    await git.with({ settings: [remote, ...settings] }).run(["lfs", "fetch", "origin", commit]);
  }

  /** Those of a checkout. `prefixes` says under which name each kind is given. */
  async refsOf(space: string, prefixes: Record<string, string>): Promise<Record<string, string>> {
    const refs = Object.entries(await this.git.refs(`${space}/`)).flatMap(([name, tip]) => {
      const [, kind = "", rest] = /^([^/]+)(.*)$/.exec(name.slice(space.length + 1)) ?? [];
      return Object.hasOwn(prefixes, kind) ? [[prefixes[kind] + String(rest), tip]] : [];
    });
    return Object.fromEntries(refs);
  }

  /** With these, a checkout copies LFS content from here. A hard link would let its guest change ours. */
  checkoutSettings(hasLfs: boolean | undefined): string[] {
    return hasLfs ? [...LFS_FILTER, `lfs.storage=${this.lfs}`, "lfs.skipdownloaderrors=true"] : [];
  }

  /** Takes in the objects of a source that this one has replaced. */
  async adopt(other: Mirror): Promise<void> {
    const names = await readdir(other.dir, { recursive: true });
    for (const name of names.filter((one) => /^(objects\/(\w\w|pack)|lfs\/objects\/\w\w\/\w\w)\/[^/]+$/.test(one)))
      await linkOrCopy(join(other.dir, name), join(this.dir, name));
  }

  async tidy(): Promise<void> {
    if (!existsSync(this.objects)) return;
    const packs = (await readdir(join(this.objects, "pack"))).filter((name) => name.endsWith(".pack"));
    const someLoose = await readdir(join(this.objects, "17")).catch(() => []);
    if (packs.length > MOST_PACKS || someLoose.length > 27)
      await this.git.run(["repack", "--quiet", "-a", "-d", "--keep-unreachable"]);
  }
}

export async function needLfs(git: Git, source: string): Promise<void> {
  if ((await git.maybe(["lfs", "version"])) === undefined)
    throw new UserError(`${source} uses Git LFS: install git-lfs on this machine`, EXIT.failed);
}
