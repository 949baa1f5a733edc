import { Home } from "../../../daemon/support/home.js";
import { costText } from "../../../guest/journal/index.js";
import { hostLedger, type LedgerTotal, totalsBy } from "../../../guest/meter/index.js";
import { api } from "../../link/client.js";
import { runningDaemon } from "../../link/connection.js";
import { asHeld, ifDaemonRuns, openQuestions } from "./questions.js";
import type { Runs } from "./runs.js";
import type { HomeReply, RunLine } from "./shapes.js";

const DAYS = 7;
const WATCHED_RUNS = 200;

export async function homeReply(runs: Runs): Promise<HomeReply> {
  const since = Date.now() - DAYS * 86_400_000;
  const [trouble, usage] = await Promise.all([
    ifDaemonRuns(runningDaemon().ask(api.attention.$get, {})),
    ifDaemonRuns(runningDaemon().ask(api.usage.$get, { query: { since, by: "day,project" } })),
  ]);
  const held = await openQuestions();
  const lines = (await runs.list(WATCHED_RUNS, trouble?.waitingRuns)).runs.map((line) =>
    line.where === "host"
      ? line
      : {
          ...line,
          questions: line.questions?.map((call) => asHeld(call, line.runId, held)).filter(({ question }) => question),
        },
  );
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
