import { Home } from "../../../daemon/support/home.js";
import { costText } from "../../../guest/journal/index.js";
import { hostLedger, type LedgerTotal, totalsBy } from "../../../guest/meter/index.js";
import { UserError } from "../../../guest/support/index.js";
import { api } from "../../link/client.js";
import { runningDaemon } from "../../link/connection.js";
import type { Runs } from "./runs.js";
import type { HomeReply, RunLine } from "./shapes.js";

const DAYS = 7;
const WATCHED_RUNS = 200;

/** Looking starts no daemon, since one that was stopped on purpose would fire its triggers again. */
export function ifDaemonRuns<Reply>(asking: Promise<Reply>): Promise<Reply | undefined> {
  return asking.catch((error) =>
    error instanceof UserError && error.exitCode === 3 ? undefined : Promise.reject(error),
  );
}

export async function homeReply(runs: Runs): Promise<HomeReply> {
  const since = Date.now() - DAYS * 86_400_000;
  const [trouble, usage] = await Promise.all([
    ifDaemonRuns(runningDaemon().ask(api.attention.$get, {})),
    ifDaemonRuns(runningDaemon().ask(api.usage.$get, { query: { since, by: "day,project" } })),
  ]);
  const lines = (await runs.list(WATCHED_RUNS, trouble?.waitingRuns)).runs;
  const resumed = new Set(lines.map(({ resumedFrom }) => resumedFrom));
  // In a sandbox, the job stands for a run that went wrong.
  const wentWrong = ({ where, status, failedCount, isMock, startedAt = 0 }: RunLine): boolean =>
    where === "host" &&
    !isMock &&
    startedAt >= since &&
    (["failed", "interrupted"].includes(status) || (status === "completed" && Boolean(failedCount)));
  const totals = (usage?.rows ?? totalsBy(hostLedger(new Home().path, since), ["day", "project"])) as LedgerTotal[];
  return {
    hasDaemon: trouble !== undefined,
    runs: lines.filter(
      (line) => !resumed.has(line.runId) && (line.questions?.length || line.parks?.length || wentWrong(line)),
    ),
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
