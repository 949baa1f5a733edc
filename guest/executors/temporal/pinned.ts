// A commit travels as packs, and not as a bundle, which cannot be made of a shallow clone.

import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import {
  CodeStore,
  checkOut,
  Git,
  lfsFilesOf,
  lfsPathOf,
  makeBare,
  packOf,
  pinOf,
  pinsIn,
  removeTree,
  type Snapshots,
  type StoreFiles,
} from "../../code/index.js";
import { RunFault } from "../../journal/index.js";
import { MB } from "../../support/index.js";
import type { PinnedWorkspace } from "./protocol.js";
import type { SharedStore } from "./shared-store.js";

const MAX_PINNED_BYTES = 256 * MB;

/** Puts a commit into the shared store, with its submodules and LFS files. */
export async function pinWorkspace(
  snapshots: Snapshots,
  commit: string,
  prefix: string,
  store: SharedStore,
): Promise<PinnedWorkspace> {
  const { repository } = snapshots;
  const { pin, alternates } = await pinOf(repository, snapshots.git, commit);
  const files: StoreFiles = {};
  let bytes = 0;
  const add = (name: string, content: Buffer): void => {
    bytes += content.length;
    if (bytes > MAX_PINNED_BYTES)
      throw new RunFault(
        "git",
        `the repository ${repository.top} is larger than ${MAX_PINNED_BYTES / MB} MB: use a shallow clone`,
      );
    files[name] = content.toString("base64");
  };
  for (const [path, one] of pinsIn(pin)) {
    const git = path ? new Git(join(repository.top, path)) : snapshots.git;
    add(`${one.commit}.pack`, await packOf(git, [one.commit], []));
    for (const oid of await lfsFilesOf(git, one.commit)) {
      const file = alternates.map((objects) => join(dirname(objects), "lfs", lfsPathOf(oid))).find(existsSync);
      if (file) add(`lfs/${oid}`, readFileSync(file));
    }
  }
  return { commit, prefix, pin, pack: await store.put(Buffer.from(JSON.stringify(files))) };
}

/** A worker's copy of a pinned workspace. */
export class PinnedCopy {
  readonly store: CodeStore;
  readonly top: string;

  constructor(readonly dir: string) {
    this.store = new CodeStore(join(dir, "store"));
    this.top = join(dir, "files");
  }

  /** It is whole only once `isWhole` says so. */
  async unpack({ pin }: PinnedWorkspace, files: StoreFiles): Promise<void> {
    await removeTree(this.dir);
    await importInto(this.store, pin.commit, files);
    await checkOut({ ...pin, branch: "pinned" }, this.top, { alternates: [this.store.objects] });
    writeFileSync(join(this.dir, "whole"), "");
  }

  get isWhole(): boolean {
    return existsSync(join(this.dir, "whole"));
  }
}

export async function importInto(store: CodeStore, like: string, files: StoreFiles): Promise<void> {
  await store.make().import(store.under(await makeBare(join(store.scratch, "repository"), like), []), files);
}
