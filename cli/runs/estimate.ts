import { closeSync, readSync } from "node:fs";
import { basename } from "node:path";
import { addUsage, JOURNAL_FILE, openRunFile, type RunState, readRun } from "../../guest/journal/index.js";
import { MOCK } from "../../guest/providers/index.js";
import { plural } from "../../guest/support/index.js";
import { addUsd, formatUsd } from "../../guest/support/money/index.js";
import type { ResumePlan } from "../../guest/workflow/index.js";
import { allRunLocations, type RunLocation } from "./locations.js";

const MAX_SEARCHED = 2000;
const MAX_COMPARED = 5;
const HEAD_BYTES = 32_768;

/** In US dollars, from runs of the same workflow that completed. */
export interface Estimate {
  /** The median of what they cost in all, with their reused calls at what those cost when they ran. */
  wholeUsd?: number;
  runCount: number;
  /** For a resume: the calls that would run first. */
  firstUsd?: number;
}

/** Its first line names its file, so most journals need not be read to be passed over. */
function mayBeOf(file: string, { dir }: RunLocation): boolean {
  const fd = openRunFile(dir, JOURNAL_FILE);
  try {
    const head = Buffer.alloc(HEAD_BYTES);
    return head.subarray(0, readSync(fd, head)).includes(JSON.stringify(`/${basename(file)}`).slice(1));
  } finally {
    closeSync(fd);
  }
}

const costsOf = ({ calls }: RunState): number[] => calls.flatMap(({ result }) => result?.usage?.costUsd ?? []);
const isRehearsal = ({ calls }: RunState): boolean => calls.some(({ description }) => description.provider === MOCK);

/** The latest first, and one of each chain of resumes. */
function earlierRuns(name: string | undefined, file: string | undefined): RunState[] {
  const chains = new Map<string | undefined, RunState>();
  for (const location of file ? allRunLocations().slice(0, MAX_SEARCHED) : []) {
    if (chains.size === MAX_COMPARED) break;
    let run: RunState | undefined;
    try {
      run = mayBeOf(String(file), location) ? readRun(location.dir) : undefined;
    } catch {
      continue; // "workflow runs" names one that is damaged.
    }
    if (run?.status !== "completed" || run.meta?.name !== name || isRehearsal(run)) continue;
    // A run with no price for a part would make the others look dear.
    const isPriced = costsOf(run).length > 0 && !run.calls.some(({ result }) => addUsage(result?.usage).unpriced);
    if (isPriced && !chains.has(run.header?.firstRunId)) chains.set(run.header?.firstRunId, run);
  }
  return [...chains.values()];
}

function summed(runs: RunState[]): Estimate {
  const totals = runs.map((run) => costsOf(run).reduce(addUsd, 0)).sort((a, b) => a - b);
  return { wholeUsd: totals[totals.length >> 1], runCount: runs.length };
}

export function estimateRun(name: string, file: string): Estimate | undefined {
  const runs = earlierRuns(name, file);
  return runs.length > 0 ? summed(runs) : undefined;
}

/** A call is taken at what it cost when it last finished, or else at the mean of those that did. */
export function estimateResume(resumed: RunState, { calls }: ResumePlan): Estimate | undefined {
  const runs = earlierRuns(resumed.meta?.name, resumed.header?.file);
  const costs = new Map<string, number>();
  for (const run of [...runs.toReversed(), ...(isRehearsal(resumed) ? [] : [resumed])]) {
    for (const { description, result } of run.calls)
      if (result?.value && result.usage?.costUsd !== undefined) costs.set(description.key, result.usage.costUsd);
  }
  if (costs.size === 0 || resumed.header?.options.mock) return undefined;
  const mean = [...costs.values()].reduce(addUsd, 0) / costs.size;
  const toRun = calls.filter(({ reused, kind }) => !reused && kind === "agent");
  return { ...summed(runs), firstUsd: toRun.reduce((sum, { key }) => addUsd(sum, costs.get(key) ?? mean), 0) };
}

export function estimateText({ wholeUsd, runCount, firstUsd }: Estimate): string {
  const first = firstUsd !== undefined && `The calls that would run first would cost about ${formatUsd(firstUsd)}.`;
  const whole =
    wholeUsd !== undefined &&
    `A whole run costs about ${formatUsd(wholeUsd)}, going by ${plural(runCount, "earlier run")}.`;
  return [first, whole].filter(Boolean).join(" ");
}
