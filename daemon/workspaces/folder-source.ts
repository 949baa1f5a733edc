import { existsSync, lstatSync, realpathSync, rmSync, statSync } from "node:fs";
import { copyFile, mkdir, mkdtemp, rename } from "node:fs/promises";
import { basename, dirname, join, relative, resolve } from "node:path";
import {
  CodeStore,
  commitTree,
  copyObjects,
  DOTENV,
  filesInside,
  fillPartialClone,
  findRepository,
  Git,
  gitIn,
  inputsMatcher,
  isRepository,
  lfsFilesOf,
  lfsPathOf,
  nulSeparated,
  objectFoldersOf,
  onDisk,
  type Pin,
  type Repository,
  Snapshots,
  shallowOf,
  submodulesOf,
  treeWith,
  usesLfs,
} from "../../guest/code/index.js";
import { EXIT, isInside, MB, MINUTE, messageOf, UserError } from "../../guest/support/index.js";
import type { Definition } from "../compose/deployment.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import { removeFolder } from "../support/folders.js";
import type { Home } from "../support/home.js";
import { addressOf } from "./fetch-source.js";
import { download } from "./fetch-text.js";
import { committedKeyFile, keyFilesOf } from "./key-files.js";
import { Mirror, needLfs } from "./mirror.js";
import type { Fetched } from "./origin.js";
import { extractZip } from "./zip.js";

const MAX_ZIP_BYTES = 256 * MB;
const ZIP_LIMITS = { files: 100_000, bytes: 1024 * MB };
const ZIP_WAIT_MS = 10 * MINUTE;

/** The folder that a `file` workspace comes from. */
export function workspaceSource({ file }: Pick<Definition, "file">, { path = "." }: WorkspaceSpec): string {
  const source = resolve(dirname(file), path);
  if (!existsSync(source)) throw new UserError(`the workspace ${source} does not exist`);
  if (!isInside(realpathSync(dirname(file)), realpathSync(source)))
    throw new UserError(`the workspace ${source} is a link that leads out of the project's folder`);
  return realpathSync(source);
}

/** Takes a folder into its mirror as git sees it, with the changes that are not committed. Its own repository is only read. */
export async function fetchFolderSource(
  mirror: Mirror,
  home: Home,
  definition: Definition,
  workspace: WorkspaceSpec,
  signal?: AbortSignal,
): Promise<Fetched> {
  const source = workspaceSource(definition, workspace);
  const reader = new FolderReader(mirror, keyFilesOf(definition), realpathSync(home.path), signal);
  const isFolder = statSync(source).isDirectory();
  const repository = isFolder ? await findRepository(source) : undefined;
  const head = repository?.top === source ? await gitIn(repository).commitOf("HEAD") : undefined;
  await mirror.make(async () => head);
  if (!isFolder) return { pin: await reader.pinFiles(dirname(source), [basename(source)]) };
  const isWhole = repository && head && !(await committedKeyFile(definition, source));
  const pin = isWhole
    ? await reader.pinRepository(repository)
    : await reader.pinFiles(source, await reader.list(source, repository));
  const included = workspace.include && (await reader.included(source, workspace.include));
  return { pin, included, hasLfs: reader.hasLfs, isFolder: true, space: isWhole ? Mirror.spaceOf(source) : undefined };
}

/** Takes a downloaded archive, or one folder of it, into its mirror. */
export async function fetchZipSource(
  mirror: Mirror,
  home: Home,
  _definition: Definition,
  workspace: WorkspaceSpec,
  signal?: AbortSignal,
): Promise<Fetched> {
  const { url = "", path = "." } = workspace;
  await mirror.make(async () => undefined);
  const dir = await mkdtemp(`${mirror.dir}.partial-`);
  try {
    const names = await extractZip(await download(workspace, MAX_ZIP_BYTES, ZIP_WAIT_MS, signal), dir, ZIP_LIMITS);
    const paths = names.map((name) => relative(path, name)).filter((name) => name && !name.startsWith("../"));
    if (paths.length === 0) throw new Error(`it has no folder ${path} with files in it`);
    return {
      pin: await new FolderReader(mirror, [], home.path, signal).pinFiles(join(dir, path), paths),
      isFolder: true,
    };
  } catch (error) {
    throw new UserError(`the workspace ${addressOf(url, "/")}: ${messageOf(error)}`, EXIT.failed);
  } finally {
    await removeFolder(dir);
  }
}

class FolderReader {
  hasLfs = false;
  private readonly git: Git;

  constructor(
    private readonly mirror: Mirror,
    /** They hold the project's keys, and stay out even if git tracks them. */
    private readonly keyFiles: string[],
    private readonly home: string,
    private readonly signal?: AbortSignal,
  ) {
    this.git = mirror.git.with({ signal, env: { GIT_ALLOW_PROTOCOL: "file" } });
  }

  async pinRepository(repository: Repository): Promise<Pin> {
    const { top } = repository;
    const space = Mirror.spaceOf(top);
    const refspecs = ["heads", "tags", "remotes"].map((kind) => `refs/${kind}/*:${space}/${kind}/*`);
    // A partial clone lacks the files of its history, so only its present commit can be had.
    const isPartial = await fillPartialClone(repository, "HEAD");
    await this.mirror.fetch(
      this.git,
      top,
      [...(isPartial ? [] : refspecs), `HEAD:${space}/at`],
      isPartial ? ["--depth=1"] : [],
    );
    // Not in the mirror, which a sandbox may be reading.
    const store = new CodeStore(await mkdtemp(`${this.mirror.dir}.partial-`)).make();
    try {
      const excludes = (path: string, isUntracked?: boolean): boolean => this.staysOut(join(top, path), isUntracked);
      const snapshots = new Snapshots(repository, store, { excludes, signal: this.signal });
      const { git } = snapshots;
      const { state } = await snapshots.take();
      const [commit, committed] = [String(state.commit), await git.treeOf(String(state.commit))];
      const withheld = await this.keysIn(git, top, committed, state.plain ?? state.tree);
      const removals = withheld.map((path) => ({ path, status: "D", from: undefined, to: undefined }));
      const files = state.plain ?? state.tree;
      const tree = withheld.length > 0 ? await treeWith(git, store.scratch, files, removals) : files;
      if (tree !== committed) await copyObjects(git, this.git, [tree], [committed]);
      await this.takeLfs(git, tree, [...objectFoldersOf(repository), store.objects], top);
      const url = await git.maybe(["config", "remote.origin.url"]);
      const pin: Pin = {
        commit,
        branch: state.branch,
        tree: tree === committed ? undefined : tree,
        origin: url && addressOf(url, top),
        shallow: shallowOf(isPartial ? { commonDir: this.mirror.dir } : repository),
        withheld: withheld.length > 0 ? withheld : undefined,
        nested: {},
      };
      for (const path of (await submodulesOf(git, tree)).keys()) {
        const inner = isRepository(join(top, path)) && (await findRepository(join(top, path)));
        if (inner) pin.nested[path] = await this.pinRepository(inner);
      }
      return pin;
    } finally {
      await removeFolder(store.dir);
    }
  }

  /** For a folder that is no repository's top. It gets one commit, which is the same for the same files. */
  async pinFiles(dir: string, paths: string[]): Promise<Pin> {
    const tree = await this.treeOf(dir, paths, "index");
    this.hasLfs ||= await usesLfs(this.git, tree);
    return { commit: await commitTree(this.git, tree, [], "The folder's files", 0), branch: "main", nested: {} };
  }

  async list(dir: string, repository: Repository | undefined): Promise<string[]> {
    const git = repository ? new Git(dir, { signal: this.signal }) : this.gitOn(dir, "no-index");
    const tracked = repository ? await git.list(["ls-files", "-z", "--cached"]) : [];
    const others = await git.list(["ls-files", "-z", "--others", "--exclude-standard"]);
    const inside = await filesInside(
      dir,
      [...tracked, ...others].filter((path) => isRepository(join(dir, path))),
    );
    const isFile = (path: string): boolean =>
      lstatSync(onDisk(dir, path), { throwIfNoEntry: false })?.isDirectory() === false;
    return [
      ...tracked.filter((path) => !this.staysOut(join(dir, path), false) && isFile(path)),
      ...[...others, ...inside].filter((path) => !path.endsWith("/") && !this.staysOut(join(dir, path), true)),
    ];
  }

  /** A tree of the files that would stay out, and that the user has named. */
  async included(dir: string, globs: string[]): Promise<string> {
    const paths = (await this.gitOn(dir, "no-index").list(["ls-files", "-z", "--others"])).filter(inputsMatcher(globs));
    const inside = await filesInside(
      dir,
      paths.filter((path) => path.endsWith("/")),
    );
    return this.treeOf(
      dir,
      [...paths, ...inside].filter((path) => !path.endsWith("/") && !isInside(this.home, join(dir, path))),
      "included-index",
    );
  }

  private staysOut(path: string, isUntracked: boolean | undefined): boolean {
    return (
      this.keyFiles.includes(path) ||
      `${path}/`.startsWith(`${this.home}/`) ||
      (isUntracked === true && DOTENV.test(path))
    );
  }

  private gitOn(dir: string, index: string): Git {
    return this.git.with({ env: { GIT_WORK_TREE: dir, GIT_INDEX_FILE: join(this.mirror.dir, index) } }, dir);
  }

  /** The index stays, so that next time only the files that have changed are read. */
  private async treeOf(dir: string, paths: string[], index: string): Promise<string> {
    const git = this.gitOn(dir, index);
    rmSync(join(this.mirror.dir, `${index}.lock`), { force: true });
    const wanted = new Set(paths);
    const gone = (await git.list(["ls-files", "-z"])).filter((path) => !wanted.has(path));
    if (gone.length > 0) await git.run(["update-index", "--force-remove", "-z", "--stdin"], nulSeparated(gone));
    await git.run(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], nulSeparated(paths));
    return git.run(["write-tree"]);
  }

  /** Resolves to the files with the project's keys that any of `trees` has. */
  private async keysIn(git: Git, top: string, ...trees: string[]): Promise<string[]> {
    const paths = this.keyFiles.filter((file) => isInside(top, file)).map((file) => relative(top, file));
    const lists =
      paths.length > 0
        ? trees.map((tree) => git.list(["ls-tree", "-r", "-z", "--name-only", tree, "--", ...paths]))
        : [];
    return [...new Set((await Promise.all(lists)).flat())];
  }

  private async takeLfs(git: Git, tree: string, alternates: string[], top: string): Promise<void> {
    if (!(await usesLfs(git, tree))) return;
    await needLfs(git, top);
    this.hasLfs = true;
    for (const oid of await lfsFilesOf(git, await commitTree(git, tree, [], "LFS"))) {
      const [file, ours] = [
        alternates.map((objects) => join(dirname(objects), "lfs", lfsPathOf(oid))).find(existsSync),
        join(this.mirror.lfs, lfsPathOf(oid)),
      ];
      if (!file || existsSync(ours)) continue;
      await mkdir(dirname(ours), { recursive: true });
      await copyFile(file, `${ours}.partial`);
      await rename(`${ours}.partial`, ours);
    }
  }
}
