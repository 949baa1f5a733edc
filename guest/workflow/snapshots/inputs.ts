// A call's `inputs` name files as a person sees them. A snapshot has a link or a submodule as one entry, and an ignored
// file not at all, so this works out what else stands for those files.

import { randomUUID } from "node:crypto";
import { existsSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { dirname, join, posix, relative, resolve } from "node:path";
import picomatch from "picomatch";
import {
  belowAny,
  filesOfTree,
  inputsMatcher,
  type Listings,
  MAX_LISTED_FILES,
  onDisk,
  stampOf,
  submoduleCommit,
  takeInventory,
  versionOf,
} from "../../code/index.js";
import { lazy, sha256 } from "../../support/index.js";
import { fromWorkspace } from "../resume/timeline.js";
import type { TrackedWorkspace } from "./tracked-workspace.js";

export interface ObservedInputs {
  /** The globs that were given, and the links, their targets and the submodules that they lead through. */
  inputs: string[];
  /** A hash of the inputs that are in no snapshot. */
  unseen?: string;
}

export interface Listing {
  /** Each file that counts, by its path from the workspace. */
  files: [path: string, version: string][];
  links: string[];
  submodules: string[];
  /** Returns the files and the folders above them, each with the positions of the files that it stands for. */
  paths(): Map<string, number[]>;
}

const listings = new WeakMap<TrackedWorkspace, { tree: string; listing: Promise<Listing> }>();

export function listingOf(workspace: TrackedWorkspace, tree: string): Promise<Listing> {
  const known = listings.get(workspace);
  const listing = known?.tree === tree ? known.listing : readListing(workspace, tree);
  listings.set(workspace, { tree, listing });
  return listing;
}

async function readListing(workspace: TrackedWorkspace, tree: string): Promise<Listing> {
  const { snapshots, tracker } = workspace;
  const all = snapshots ? await filesOfTree(snapshots.git, tree) : (tracker as Listings).read(tree);
  const files = [...all].flatMap(
    ([path, version]) => fromWorkspace([path], workspace)?.map((one): [string, string] => [one, version]) ?? [],
  );
  const paths = lazy(() => {
    const positions = new Map<string, number[]>([[".", [...files.keys()]]]);
    files.forEach(([file], at) => {
      for (let end = file.length; end > 0; end = file.lastIndexOf("/", end - 1))
        if (!positions.get(file.slice(0, end))?.push(at)) positions.set(file.slice(0, end), [at]);
    });
    return positions;
  });
  const those = (fits: (version: string) => unknown): string[] =>
    files.flatMap(([path, version]) => (fits(version) ? path : []));
  return {
    files,
    paths,
    links: those((version) => /^(120000|link) /.test(version)),
    submodules: those(submoduleCommit),
  };
}

/** Only the files below a glob's own folder are held against it. */
export function filesAmong(listing: Listing, inputs: string[] | undefined): Listing["files"] {
  if (!inputs) return listing.files;
  const wanted = inputs.filter((glob) => !glob.startsWith("!"));
  const bases = wanted.length > 0 ? wanted.map((glob) => baseOf(glob, listing)) : ["."];
  const positions = [...new Set(bases.flatMap((base) => listing.paths().get(base) ?? []))].sort((a, b) => a - b);
  const isInput = inputsMatcher(inputs);
  return positions.map((at) => listing.files[at] as [string, string]).filter(([path]) => isInput(path));
}

/** Returns the part of a glob that has no wildcard. */
function baseOf(glob: string, { paths }: Listing): string {
  const tidy = posix.normalize(glob).replace(/(.)\/$/, "$1");
  return paths().has(tidy) ? tidy : picomatch.scan(tidy, { unescape: true }).base || ".";
}

/** Says whether a glob could match something below `folder`. */
function reachesInto(folder: string, glob: string, base: string): boolean {
  const isAbove = base === "." || belowAny([base])(folder);
  return (
    belowAny([folder])(base) || (isAbove && (glob.includes("**") || glob.split("/").length > folder.split("/").length))
  );
}

export async function observeInputs(
  workspace: TrackedWorkspace,
  tree: string,
  given: string[],
): Promise<ObservedInputs> {
  const listing = await listingOf(workspace, tree);
  const wanted = given.filter((glob) => !glob.startsWith("!"));
  const globs = new Set(wanted.length === 0 && given.length > 0 ? ["."] : wanted);
  const [through, unseen] = [new Set<string>(), new Set<string>()];
  // The loop also goes through the targets that it adds.
  for (const glob of globs) {
    const [base, matches] = [baseOf(glob, listing), inputsMatcher([glob])];
    const isMet = (path: string): boolean => matches(path) || reachesInto(path, glob, base);
    const [links, submodules] = [listing.links.filter(isMet), listing.submodules.filter(isMet)];
    for (const path of [...links, ...submodules]) through.add(path);
    for (const link of links) {
      const below = belowAny([link])(base) ? posix.relative(link, base) : "";
      const target = targetOf(workspace.folder, link);
      if (target && globs.size < wanted.length + MAX_TARGETS) globs.add(join(target, below));
    }
    if (!listing.paths().has(base) && !belowAny(through)(base)) unseen.add(base);
  }
  const hashes: string[] = [];
  for (const path of unseen) hashes.push(...(await versionsBelow(workspace, path)));
  const added = [...through, ...globs].filter((one) => !wanted.includes(one));
  return { inputs: [...given, ...added], unseen: hashes.length > 0 ? sha256(hashes.join("\0")) : undefined };
}

/** Links can lead in a circle. */
const MAX_TARGETS = 1000;

function targetOf(folder: string, link: string): string | undefined {
  try {
    return relative(folder, resolve(folder, dirname(link), readlinkSync(onDisk(folder, link)))) || ".";
  } catch {
    return undefined; // It is no link any more, which the next snapshot shows.
  }
}

async function versionsBelow({ folder, prefix, excluded }: TrackedWorkspace, path: string): Promise<string[]> {
  if (!existsSync(join(folder, path)) || excluded.has(join(prefix, path))) return [];
  const real = realpathSync(join(folder, path));
  if (!statSync(real).isDirectory()) return [path, versionOf(real, stampOf(statSync(real)))];
  let count = 0;
  const inventory = await takeInventory(real, (_path, name) => name === ".git" || ++count > MAX_LISTED_FILES);
  // What is too large to check never counts as unchanged.
  if (count > MAX_LISTED_FILES) return [randomUUID()];
  return [...inventory].flatMap(([name, stamp]) => [join(path, name), versionOf(onDisk(real, name), stamp)]);
}
