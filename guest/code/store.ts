import { createHash, randomUUID } from "node:crypto";
import { createReadStream, existsSync, lstatSync, mkdirSync, readdirSync, rmSync } from "node:fs";
import { copyFile, link, mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf, sha256 } from "../support/index.js";
import type { Git } from "./git.js";
import { objectFoldersOf, type Repository } from "./repository.js";

const PACK_FILE = /^objects\/pack\/pack-[0-9a-f]+\.(pack|idx)$/;
const LFS_FILE = /^lfs\/objects\/([0-9a-f]{2})\/([0-9a-f]{2})\/\1\2[0-9a-f]{60}$/;

/** A store's files in base64, by their path in it. */
export type StoreFiles = Record<string, string>;

/**
 * A run's git objects: packs, and the content of LFS files. It holds no settings and no refs, so it is safe to read
 * when a sandbox wrote it. It leans on the base commit for all that is in that.
 */
export class CodeStore {
  readonly objects: string;
  readonly lfs: string;
  /** For what does not outlive the engine. */
  readonly scratch: string;

  constructor(readonly dir: string) {
    this.objects = join(dir, "objects");
    this.lfs = join(dir, "lfs");
    this.scratch = join(dir, "scratch");
  }

  static of(runDir: string): CodeStore {
    return new CodeStore(join(runDir, "code"));
  }

  make(): this {
    for (const dir of [join(this.objects, "pack"), this.scratch]) mkdirSync(dir, { recursive: true });
    return this;
  }

  /** Returns a git that reads `alternates` too, and writes objects only here. */
  under(git: Git, alternates: string[]): Git {
    return git.with({
      env: { GIT_OBJECT_DIRECTORY: this.objects, GIT_ALTERNATE_OBJECT_DIRECTORIES: quoted(alternates) },
      settings: [`lfs.storage=${this.lfs}`],
    });
  }

  /** Packs all that `tips` need and `known` lack. `git` must be one from `under`. */
  async keep(git: Git, tips: string[], known: string[]): Promise<void> {
    const args = [
      "pack-objects",
      "--revs",
      "--quiet",
      "--non-empty",
      "--delta-base-offset",
      join(this.objects, "pack/pack"),
    ];
    await git.run(args, revisions(tips, known));
  }

  /** What is meant to last, by its path from the store. */
  files(): string[] {
    // The walk goes one level at a time and follows no link, since a sandbox may have written it.
    const below = (folder: string, depth: number): string[] => {
      if (!lstatSync(join(this.dir, folder), { throwIfNoEntry: false })?.isDirectory()) return [];
      const paths = readdirSync(join(this.dir, folder)).map((name) => `${folder}/${name}`);
      return depth === 0 ? paths : paths.flatMap((path) => below(path, depth - 1));
    };
    return [...below("objects", 1), ...below("lfs", 3)].filter((path) => PACK_FILE.test(path) || LFS_FILE.test(path));
  }

  /** Takes over another store's files, so that its run can be deleted. */
  async carry(from: CodeStore): Promise<void> {
    for (const name of from.files()) await linkOrCopy(join(from.dir, name), join(this.dir, name));
  }

  async export(names: string[] = this.files().filter((name) => !name.endsWith(".idx"))): Promise<StoreFiles> {
    const read = async (name: string): Promise<[string, string]> => [
      name,
      await readFile(join(this.dir, name), "base64"),
    ];
    return Object.fromEntries(await Promise.all(names.map(read)));
  }

  /** Resolves to all that another machine needs for `tips`, if it has `known`. */
  async exportFor(git: Git, tips: string[], known: string[]): Promise<StoreFiles> {
    const lfs = await this.export(this.files().filter((name) => name.startsWith("lfs/")));
    return { ...lfs, "commits.pack": (await packOf(git, tips, known)).toString("base64") };
  }

  /** Takes files from another machine. Git checks each pack, and makes its index anew. */
  async import(git: Git, files: StoreFiles): Promise<void> {
    for (const [name, content] of Object.entries(files)) {
      const bytes = Buffer.from(content, "base64");
      if (name.endsWith(".pack")) await git.run(["index-pack", "--stdin"], bytes);
      else if (name.startsWith("lfs/")) {
        const path = join(this.lfs, lfsPathOf(sha256(bytes)));
        await mkdir(dirname(path), { recursive: true });
        await writeFile(path, bytes);
      }
    }
  }

  /** Like `exportFor`, for a change of any size. Resolves to paths: that of a pack in `scratch`, and then those of the LFS content. */
  async exportFiles(git: Git, tips: string[], known: string[]): Promise<[pack: string, ...lfs: string[]]> {
    const stem = join(this.make().scratch, randomUUID());
    const args = ["pack-objects", "--revs", "--quiet", "--delta-base-offset", stem];
    const name = await git.with({ settings: ["pack.packSizeLimit=0"] }).run(args, revisions(tips, known));
    const lfs = this.files().filter((one) => one.startsWith("lfs/"));
    return [`${stem}-${name}.pack`, ...lfs.map((one) => join(this.dir, one))];
  }

  /** Takes what `exportFiles` gave. Git checks every object of the pack, and LFS content is named by its own hash. */
  async importFiles(git: Git, [pack, ...lfs]: string[]): Promise<void> {
    if (!pack) return;
    const own = join(this.objects, `pack/pack-${randomUUID()}.pack`);
    await linkOrCopy(pack, own);
    await git.run(["index-pack", "--strict", own]);
    for (const file of lfs) {
      const hash = createHash("sha256");
      for await (const chunk of createReadStream(file)) hash.update(chunk);
      await linkOrCopy(file, join(this.lfs, lfsPathOf(hash.digest("hex"))));
    }
  }

  /** Takes the LFS content that only this repository has, as it does of files that an agent has committed itself. */
  async copyLfsFrom(repository: Repository): Promise<void> {
    const alternates = objectFoldersOf(repository).slice(1).map(dirname);
    for (const name of new CodeStore(repository.commonDir).files()) {
      if (name.startsWith("lfs/") && ![this.dir, ...alternates].some((dir) => existsSync(join(dir, name))))
        await linkOrCopy(join(repository.commonDir, name), join(this.dir, name));
    }
  }

  /** Gives a repository the LFS content that is here. */
  async copyLfsTo(commonDir: string): Promise<void> {
    for (const name of this.files().filter((one) => one.startsWith("lfs/") && !existsSync(join(commonDir, one)))) {
      await mkdir(dirname(join(commonDir, name)), { recursive: true });
      await copyFile(join(this.dir, name), join(commonDir, name));
    }
  }

  /** Deletes the loose objects, which are all in packs or of no more use. */
  tidy(): void {
    const loose = readdirSync(this.objects).filter((name) => name !== "pack");
    for (const path of [this.scratch, ...loose.map((name) => join(this.objects, name))])
      rmSync(path, { recursive: true, force: true });
  }
}

export const lfsPathOf = (oid: string): string => join("objects", oid.slice(0, 2), oid.slice(2, 4), oid);

const quoted = (dirs: string[]): string => dirs.map((dir) => (/[:"]/.test(dir) ? JSON.stringify(dir) : dir)).join(":");

const revisions = (tips: string[], known: string[]): string =>
  [...new Set([...tips, ...known.map((name) => `^${name}`)])].map((line) => `${line}\n`).join("");

/** Resolves to a pack of all that `tips` need and `known` lack. */
export function packOf(git: Git, tips: string[], known: string[]): Promise<Buffer> {
  return git.bytes(["pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset"], revisions(tips, known));
}

/** Copies commits from where `from` can read them into the repository of `to`. */
export async function copyObjects(from: Git, to: Git, tips: string[], known: string[]): Promise<void> {
  await to.run(["unpack-objects", "-q"], await packOf(from, tips, known));
}

export async function linkOrCopy(from: string, to: string): Promise<void> {
  await mkdir(dirname(to), { recursive: true });
  await link(from, to).catch((error) => (codeOf(error) === "EEXIST" ? undefined : copyFile(from, to)));
}
