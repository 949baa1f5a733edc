// A pool hands out numbered folders, to any number of processes. A holder keeps its folder for as long as its own link
// leads there, so whatever deletes the holder's files also gives the folder back.

import { randomUUID } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { codeOf, DAY } from "../support/index.js";
import { removeTree } from "./folders.js";

/** Folders past this number are emptied as soon as they are given back. */
const KEPT_FOLDERS = 8;
export const POOL_IDLE_MS = 7 * DAY;
const CLAIMS = "claims";

const linkTarget = (link: string): string | undefined =>
  lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink() ? readlinkSync(link) : undefined;
const latestClaimIn = (claims: string): number => Math.max(0, ...readdirSync(claims).map(Number));

/** Makes `link` lead to `folder`, unless another holder has that. Claims are numbered, so of two at once only one can be made. */
export function claimFolder(folder: string, link: string): boolean {
  const claims = join(folder, CLAIMS);
  for (const dir of [claims, dirname(link)]) mkdirSync(dir, { recursive: true });
  const latest = latestClaimIn(claims);
  const holder = linkTarget(join(claims, String(latest)));
  if (holder && linkTarget(holder) === folder) return false;
  symlinkSync(folder, link);
  try {
    symlinkSync(link, join(claims, String(latest + 1)));
    if (latestClaimIn(claims) === latest + 1) {
      rmSync(join(claims, String(latest)), { force: true });
      return true;
    }
  } catch (error) {
    if (codeOf(error) !== "EEXIST") throw error;
  }
  rmSync(link);
  return false;
}

/**
 * Claims the first folder of the pool that is free. One that is being put back is ready sooner than a new one, so the pool
 * grows only when `returning` is empty. Each of those promises must leave the set before it resolves.
 */
export async function claimFromPool(
  pool: string,
  link: string,
  returning: ReadonlySet<Promise<unknown>> = new Set(),
): Promise<void> {
  for (let number = 1; ; number++) {
    const folder = join(pool, String(number));
    if (returning.size > 0 && (number > KEPT_FOLDERS || !existsSync(folder))) {
      await Promise.race(returning);
      number = 0;
    } else if (claimFolder(folder, link)) return;
  }
}

/** `putBack` readies the folder for its next holder. */
export async function giveBack(link: string, putBack: () => Promise<void>): Promise<void> {
  const folder = readlinkSync(link);
  // The next holder finds out again what could not be put back.
  await (Number(basename(folder)) > KEPT_FOLDERS ? emptyFolder(folder) : putBack()).catch(() => undefined);
  rmSync(link);
}

/** Empties the folders that nobody has claimed for `idleMs`. */
export async function trimPool(pool: string, idleMs: number = POOL_IDLE_MS): Promise<void> {
  for (const name of existsSync(pool) ? readdirSync(pool) : []) {
    const [folder, link] = [join(pool, name), join(tmpdir(), `agent-compose-${randomUUID()}`)];
    const isIdle = readdirSync(folder).length > 1 && Date.now() - lstatSync(join(folder, CLAIMS)).mtimeMs >= idleMs;
    if (isIdle && claimFolder(folder, link)) await emptyFolder(folder).finally(() => rmSync(link));
  }
}

async function emptyFolder(folder: string): Promise<void> {
  // The notes go before the files that they describe.
  const names = readdirSync(folder).filter((name) => name !== CLAIMS);
  for (const name of [...names.filter((one) => one.endsWith(".json")), ...names]) await removeTree(join(folder, name));
}
