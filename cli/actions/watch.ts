import { join } from "node:path";
import type { JobView } from "../../daemon/api/replies.js";
import { Home } from "../../daemon/home.js";
import { allRunPlaces, findRunPlace, type RunPlace } from "../../daemon/runs/places.js";
import { hasEnded } from "../../guest/journal/fold.js";
import { UserError } from "../../guest/support/errors.js";
import type { GlobalOptions } from "../command.js";
import { daemon, refuseRemote } from "../connection.js";
import type { Dashboard } from "../dashboard/dashboard.js";
import { withEntry } from "../entries.js";
import { commandFor } from "../jobs/hints.js";
import type { JobWatcher } from "../jobs/watcher.js";
import { tell, warn } from "../output/print.js";
import { showEnding } from "../runs/attached.js";
import { RunHandle } from "../runs/run-handle.js";

/** It warns if not, since the caller then shows plain lines. */
export function canWatch(): boolean {
  const can = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== "dumb";
  if (!can) warn("the dashboard needs a terminal, so progress is shown as plain lines");
  return can;
}

const open = (place: RunPlace, closesAtEnd: boolean): Promise<Dashboard> =>
  withEntry("dashboard", ({ openDashboard }) => openDashboard(place, closesAtEnd));

const tellOfLeaving = (runId: string): void =>
  tell(`${runId} goes on. To see it: agent-compose workflow watch ${runId}`);

export async function watch(runId: string | undefined, options: GlobalOptions): Promise<void> {
  const place = runId === undefined ? allRunPlaces()[0] : findRunPlace(runId);
  if (!place) throw new UserError("there is no run yet. To start one: agent-compose workflow run FILE --watch");
  if (options.json || !canWatch())
    return (await import("./workflow-read.js")).logs(place.runId, undefined, { ...options, follow: true });
  const dashboard = await open(place, false);
  await dashboard.closed;
  if (!dashboard.board.ended) tellOfLeaving(dashboard.place.runId);
}

/** Ends as an attached run does, unless the person leaves first. */
export async function watchToEnd({ place }: RunHandle): Promise<void> {
  const dashboard = await open(place, true);
  await dashboard.closed;
  const run = await new RunHandle(dashboard.place).read();
  if (hasEnded(run)) await showEnding(dashboard.place, run);
  else tellOfLeaving(dashboard.place.runId);
}

/** Starts a job, and shows each of its runs as it begins. If the person leaves first, the process ends there. */
export async function watchJob(
  start: () => Promise<JobView>,
  view: JobWatcher,
  given: GlobalOptions,
): Promise<JobView> {
  refuseRemote("--watch");
  const { id, short_id, project_name: project, agent_name: agent } = await start();
  const stop = commandFor(given, "scheduler", "stop", short_id);
  tell(`Started ${short_id}. It goes on if you leave. To stop it: ${stop}`);
  let showing: Promise<Dashboard> | undefined;
  let isOver = false;
  const show = async (place: RunPlace): Promise<Dashboard> => {
    const dashboard = await open(place, false);
    void dashboard.closed.then(() => {
      if (isOver) return;
      if (!dashboard.board.ended) tellOfLeaving(dashboard.place.runId);
      process.exit();
    });
    return dashboard;
  };
  return daemon()
    .followJob(id, (news) => {
      view.take(news);
      if (news.type !== "event" || news.event.type !== "run_started") return;
      const { runId } = news;
      const place = { runId, dir: join(new Home().runsDir(project, agent), runId), owner: { project, agent } };
      view.goQuiet();
      showing = showing?.then((dashboard) => dashboard.show(place).then(() => dashboard)) ?? show(place);
      showing.catch(() => {}); // It is thrown below.
    })
    .finally(async () => {
      isOver = true;
      const dashboard = await showing;
      dashboard?.closeAtEnd();
      await dashboard?.closed;
    });
}
