import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Home } from "../../../daemon/support/home.js";
import { costText, engineSocketOf } from "../../../guest/journal/index.js";
import { hostLedger, type LedgerTotal, totalsBy } from "../../../guest/meter/index.js";
import { api } from "../../link/client.js";
import { ifDaemonRuns, runningDaemon } from "../../link/connection.js";
import { changedAt, findRunLocation, type RunLocation } from "../../runs/locations.js";
import { asOpen, heldQuestions } from "./questions.js";
import type { Runs } from "./runs.js";
import type { HomeReply, RunLine } from "./shapes.js";

const DAYS = 7;
/** A host run with this file in its folder is left off the first page. */
const CLEARED_FILE = "cleared";

const sinceNow = (): number => Date.now() - DAYS * 86_400_000;

/** Those on the host that are recent or live, and those in sandboxes that are named. One that was resumed is left out. */
async function linesOf(runs: Runs, named: string[] = []): Promise<RunLine[]> {
  const [since, names] = [sinceNow(), new Set(named)];
  const isWanted = (location: RunLocation): boolean =>
    location.owner
      ? names.has(location.runId)
      : (changedAt(location) ?? 0) >= since || existsSync(engineSocketOf(location.dir));
  const lines = (await runs.list(isWanted)).runs;
  const resumed = new Set(lines.map(({ resumedFrom }) => resumedFrom));
  return lines.filter(({ runId }) => !resumed.has(runId));
}

/** Groups the host's runs that went wrong, by workflow and newest first. In a sandbox, the job stands for its run. */
function failuresIn(lines: RunLine[]): RunLine[][] {
  const groups = new Map<string | undefined, RunLine[]>();
  for (const line of lines) {
    const { where, status, failedCount, isMock, name, dir } = line;
    const wentWrong =
      ["failed", "interrupted", "unreadable"].includes(status) || (status === "completed" && failedCount);
    if (where !== "host" || isMock || !wentWrong || existsSync(join(dir, CLEARED_FILE))) continue;
    if (!groups.get(name)?.push(line)) groups.set(name, [line]);
  }
  return [...groups.values()];
}

/** Clears a run, and the earlier ones of its group. */
export async function clearRun(runs: Runs, name: string): Promise<object> {
  const { runId } = findRunLocation(name);
  for (const group of failuresIn(await linesOf(runs))) {
    const at = group.findIndex((line) => line.runId === runId);
    for (const { dir } of at < 0 ? [] : group.slice(at)) writeFileSync(join(dir, CLEARED_FILE), "");
  }
  return {};
}

export async function homeReply(runs: Runs): Promise<HomeReply> {
  const [since, home] = [sinceNow(), new Home()];
  const [trouble, usage, held] = await Promise.all([
    ifDaemonRuns(runningDaemon().ask(api.attention.$get, {})),
    ifDaemonRuns(runningDaemon().ask(api.usage.$get, { query: { since, by: "day,project" } })),
    heldQuestions(),
  ]);
  const lines = await linesOf(runs, trouble?.openRuns);
  const recorded = lines.toReversed().flatMap(({ questions = [] }) => questions);
  const totals = (usage?.rows ?? totalsBy(hostLedger(home.path, since), ["day", "project"])) as LedgerTotal[];
  return {
    isPartial: trouble === undefined && existsSync(home.database),
    questions: [...held.map((one) => asOpen(one, recorded)), ...recorded.filter(({ where }) => where === "host")],
    parked: lines.filter(({ parks }) => parks?.length),
    failedOnHost: failuresIn(lines).map((group) => ({ ...(group[0] as RunLine), count: group.length })),
    failed: trouble?.failed ?? [],
    missed: trouble?.missed ?? [],
    costs: totals.map(({ day = "", project = "", usage: used }) => ({
      day,
      project,
      usd: used.costUsd ?? 0,
      text: costText(used),
    })),
    caps: usage?.caps ?? [],
  };
}
