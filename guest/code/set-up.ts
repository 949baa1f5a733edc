// What a set-up depends on, and running one where its files will be used.

import { existsSync, mkdirSync, readdirSync, renameSync, statSync, utimesSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import { CallFailure } from "../journal/index.js";
import { runScriptCommand } from "../process/index.js";
import type { SetUpCommand } from "../support/index.js";
import { canonicalJson, MINUTE, sha256 } from "../support/index.js";
import { removeTree } from "./folders.js";
import type { Git } from "./git.js";
import { inputsMatcher } from "./globs.js";
import { compareInventories, isFolderStamp, takeInventory } from "./inventory.js";
import { onDisk } from "./names.js";
import { filesOfTree } from "./trees.js";

export const SET_UP_MS = 60 * MINUTE;
export const SHOWN_SET_UP_OUTPUT = 4000;
/** A folder keeps the results of this many set-ups, so that one odd base does not cost it the usual one. */
const KEPT_RESULTS = 2;

const USUAL_NAMES = new Set(
  `package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb deno.lock uv.lock poetry.lock Pipfile.lock
  pdm.lock Cargo.lock go.sum Gemfile.lock composer.lock gradle.lockfile mix.lock pubspec.lock packages.lock.json Package.resolved
  package.json pnpm-workspace.yaml .npmrc .yarnrc.yml deno.json pyproject.toml setup.py setup.cfg Pipfile environment.yml
  Cargo.toml go.mod go.work Gemfile composer.json pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts
  libs.versions.toml mix.exs pubspec.yaml Package.swift`.split(/\s+/),
);
const USUAL_PATHS = /(^|\/)(patches\/|requirements[^/]*\.txt$|requirements\/)|\.(gemspec|csproj|fsproj)$/;

/** By default the inputs are lockfiles, manifests, patches, and the files that the command names. */
function inputTestOf({ command, inputs }: SetUpCommand): (path: string) => boolean {
  if (inputs) return inputsMatcher(inputs);
  const named = new Set(command.split(/[\s;&|<>()"'=]+/).map((word) => posix.normalize(word)));
  if (named.has("make")) named.add("Makefile");
  return (path) => named.has(path) || USUAL_NAMES.has(path.slice(path.lastIndexOf("/") + 1)) || USUAL_PATHS.test(path);
}

/** Resolves to a name that changes with the command, and with the content of its inputs in `trees`. */
export async function setUpNameOf(git: Git, trees: string[], setUp: SetUpCommand): Promise<string> {
  const isInput = inputTestOf(setUp);
  const listings = await Promise.all(trees.map((tree) => filesOfTree(git, tree)));
  const inputs = listings.flatMap((files) => [...files].filter(([path]) => isInput(path)));
  return sha256(canonicalJson([setUp.command, inputs])).slice(0, 24);
}

export interface SetUpRun {
  command: string;
  /** The keys that it may inherit on the host. */
  allowEnv?: string[];
}

/** `top` is the checkout in which it runs, and in which alone its result may be used. */
export async function runSetUp({ command, allowEnv }: SetUpRun, top: string, signal: AbortSignal): Promise<void> {
  const spec = { argv: ["bash", "-ec", command], allowEnv, timeoutMs: SET_UP_MS, idleTimeoutMs: SET_UP_MS };
  const outcome = await runScriptCommand(spec, top, signal);
  if (outcome.failure) throw new CallFailure("setup", `the setup failed: ${outcome.failure.message}`);
  if (outcome.exitCode !== 0)
    throw new CallFailure(
      "setup",
      `the setup exited with code ${outcome.exitCode}: ${outcome.output.slice(-SHOWN_SET_UP_OUTPUT).trim()}`,
    );
}

/** Sees that `layer` holds the files that a set-up adds to a checkout. If it is not there, `checkOut` makes `top` for the set-up. */
export async function ensureLayer(
  layer: string,
  setUp: SetUpRun,
  { top, checkOut, signal }: { top: string; checkOut(): Promise<void>; signal: AbortSignal },
): Promise<void> {
  if (existsSync(layer)) return utimesSync(layer, new Date(), new Date());
  await checkOut();
  const before = await takeInventory(top);
  await runSetUp(setUp, top, signal);
  const partial = `${layer}.partial`;
  await removeTree(partial);
  mkdirSync(partial, { recursive: true });
  const added = compareInventories(before, await takeInventory(top)).changed.filter((path) => !before.has(path));
  // A new folder takes along all that is in it.
  for (const path of added.filter((one) => dirname(one) === "." || isFolderStamp(before.get(dirname(one))))) {
    mkdirSync(onDisk(partial, dirname(path)), { recursive: true });
    renameSync(onDisk(top, path), onDisk(partial, path));
  }
  renameSync(partial, layer);
  const others = readdirSync(dirname(layer))
    .map((name) => join(dirname(layer), name))
    .filter((one) => one !== layer);
  for (const old of others.sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs).slice(KEPT_RESULTS - 1))
    await removeTree(old);
}
