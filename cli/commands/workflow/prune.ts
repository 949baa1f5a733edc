import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { namesText, POOL_IDLE_MS, removeTree } from "../../../guest/code/index.js";
import type { RunHeader } from "../../../guest/journal/index.js";
import {
  claimantOf,
  hasEnded,
  isLive,
  type RunState,
  unlinkFromHome,
  worktreesOf,
} from "../../../guest/journal/index.js";
import { DURATION_RULE, homePath, parseDuration, plural, UserError } from "../../../guest/support/index.js";
import { pruneAnswers, trimPools, unstoredIn, worktreesDirOf } from "../../../guest/workflow/index.js";
import { FETCHED_FILE } from "../../runs/changes.js";
import { allRunLocations, findRunLocation, type RunLocation, stateRootOf } from "../../runs/locations.js";
import { headersBeside } from "../../runs/successors.js";
import type { GlobalOptions } from "../../support/command.js";
import { print, printJson } from "../../support/print.js";
import { readable } from "./readable.js";

export interface RunPruneOptions extends GlobalOptions {
  olderThan: string;
  includeChanges?: boolean;
  dryRun?: boolean;
}

interface Doomed {
  location: RunLocation;
  /** The checkouts of its chain, if it is the last of that. */
  worktreesDir?: string;
  /** What it holds that is nowhere else. */
  holds?: string;
}

function doomedOf(location: RunLocation, run: RunState): Doomed {
  const worktreesDir =
    run.header && !hasLaterRun(location, run.header)
      ? worktreesDirOf(stateRootOf(location.dir), run.header.firstRunId)
      : undefined;
  const folders = worktreesDir ? unstoredIn(worktreesDir) : [];
  const branches = existsSync(join(location.dir, FETCHED_FILE))
    ? []
    : worktreesOf(run).flatMap(({ changes, kept = {} }) => [
        ...(changes?.hasNoBranch ? [changes.branch] : []),
        ...Object.keys(kept),
      ]);
  const holds = [
    folders.length > 0 &&
      `the checkout of an interrupted call, or of one whose work could not be stored: ${namesText(folders)}`,
    branches.length > 0 && `work that has not been fetched: ${namesText(branches)}`,
  ];
  return { location, worktreesDir, holds: holds.filter(Boolean).join(", and ") || undefined };
}

/** A run between the two may be gone, so this goes by their headers. */
const hasLaterRun = (location: RunLocation, { firstRunId, generation }: RunHeader): boolean =>
  headersBeside(location).some((other) => other.firstRunId === firstRunId && other.generation > generation);

/** Resolves to the resume that is under way in a run's chain. It may still need that run's folder. */
async function liveResumeOf(location: RunLocation, { header }: RunState): Promise<string | undefined> {
  const chain = headersBeside(location).filter(({ firstRunId }) => firstRunId === header?.firstRunId);
  // A resume that is only starting has no journal yet.
  for (const runId of new Set([claimantOf(location.dir) ?? [], chain.map((other) => other.runId)].flat()))
    if (await isLive(join(dirname(location.dir), runId))) return runId;
  return undefined;
}

export async function pruneRuns(runIds: string[], options: RunPruneOptions): Promise<void> {
  const age = parseDuration(options.olderThan);
  if (age === undefined) throw new UserError(`--older-than must be ${DURATION_RULE}`);
  const named = runIds.length > 0;
  const all: Doomed[] = [];
  for await (const { location, run } of readable(
    named ? runIds.map(findRunLocation) : allRunLocations().filter(({ owner }) => !owner),
  )) {
    if (named && location.owner)
      throw new UserError(`${location.runId} ran in a sandbox, so its project's retention deletes it`);
    if (named && !hasEnded(run)) throw new UserError(`${location.runId} is still ${run.status}: stop it first`);
    if (!hasEnded(run) || !(named || run.lastEventAt < Date.now() - age)) continue;
    const resume = await liveResumeOf(location, run);
    if (named && resume)
      throw new UserError(`${location.runId} is being resumed as ${resume}: let that end, or stop it`);
    if (!resume) all.push(doomedOf(location, run));
  }
  const doomed = all.filter(({ holds }) => named || options.includeChanges || !holds);
  for (const { location, worktreesDir } of options.dryRun ? [] : doomed) {
    for (const dir of [worktreesDir, location.dir]) if (dir) await removeTree(dir);
    unlinkFromHome(location.runId);
  }
  if (!options.dryRun) pruneAnswers(homePath());
  if (!options.dryRun) await trimPools(homePath(), named ? undefined : Math.min(age, POOL_IDLE_MS));

  const ids = doomed.map(({ location }) => location.runId);
  const precious = Object.fromEntries(all.flatMap(({ location, holds }) => (holds ? [[location.runId, holds]] : [])));
  if (options.json) return printJson({ runIds: ids, dryRun: options.dryRun === true, precious });
  for (const id of ids) print(precious[id] ? `${id}, with ${precious[id]}` : id);
  for (const [id, holds] of Object.entries(precious))
    if (!ids.includes(id)) print(`Spared ${id}, which has ${holds}. --include-changes deletes it too.`);
  print(`${options.dryRun ? "Would delete" : "Deleted"} ${plural(ids.length, "run")}.`);
}
