import { Option } from "commander";
import type { JobView } from "../../../daemon/api/views.js";
import { Home } from "../../../daemon/support/home.js";
import { hasEnded } from "../../../guest/journal/index.js";
import { daemon, refuseRemote } from "../../link/connection.js";
import type { RunLocation } from "../../runs/locations.js";
import { RunHandle } from "../../runs/run-handle.js";
import type { GlobalOptions } from "../../support/command.js";
import { commandFor } from "../../support/hints.js";
import { tell, warn } from "../../support/print.js";
import type { Dashboard } from "../../views/dashboard/dashboard.js";

import type { JobWatcher } from "./watcher.js";

/** It warns if not, since the caller then shows plain lines. */
export function canWatch(): boolean {
  const can = process.stdin.isTTY && process.stdout.isTTY && process.env.TERM !== "dumb";
  if (!can) warn("the dashboard needs a terminal, so progress is shown as plain lines");
  return can;
}

export function watchOption(): Option {
  return new Option("--watch", "show it in a dashboard; closing that leaves it going").conflicts("json");
}

const open = async (location: RunLocation, closesAtEnd: boolean): Promise<Dashboard> =>
  (await import("../../views/dashboard/open.js")).openDashboard(location, closesAtEnd);

const tellOfLeaving = (runId: string): void =>
  tell(`${runId} goes on. To see it: agent-compose workflow watch ${runId}`);

/** Shows a run until the person leaves. */
export async function watchRun(location: RunLocation): Promise<void> {
  const dashboard = await open(location, false);
  await dashboard.closed;
  if (!dashboard.board.ended) tellOfLeaving(dashboard.location.runId);
}

/** Ends as an attached run does, unless the person leaves first. */
export async function watchToEnd({ location }: RunHandle): Promise<void> {
  const dashboard = await open(location, true);
  await dashboard.closed;
  const run = await new RunHandle(dashboard.location, true).read();
  if (hasEnded(run)) await (await import("../../views/text/attached.js")).showEnding(dashboard.location, run);
  else tellOfLeaving(dashboard.location.runId);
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
  const show = async (location: RunLocation): Promise<Dashboard> => {
    const dashboard = await open(location, false);
    void dashboard.closed.then(() => {
      if (isOver) return;
      if (!dashboard.board.ended) tellOfLeaving(dashboard.location.runId);
      process.exit();
    });
    return dashboard;
  };
  return daemon()
    .followJob(id, (news) => {
      view.take(news);
      if (news.type !== "event" || news.event.type !== "run_started") return;
      const { runId } = news;
      const location = { runId, dir: new Home().runDirOf({ project, agent }, runId), owner: { project, agent } };
      view.goQuiet();
      showing = showing?.then((dashboard) => dashboard.show(location).then(() => dashboard)) ?? show(location);
      showing.catch(() => {}); // It is thrown below.
    })
    .finally(async () => {
      isOver = true;
      const dashboard = await showing;
      dashboard?.closeAtEnd();
      await dashboard?.closed;
    });
}
