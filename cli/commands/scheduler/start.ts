import { Option } from "commander";
import type { JobView } from "../../../daemon/api/views.js";
import { inProject } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { type GlobalOptions, repeated } from "../../support/command.js";
import { commandFor } from "../../support/hints.js";
import { printFields, printJson } from "../../support/print.js";
import { SIGNALS } from "../jobs/attend.js";
import { followBatch } from "./batch.js";

export const repoOption = (): Option =>
  new Option("--repo <name>", "only this one of the agent's repositories; repeatable").argParser(repeated);

export const detachOption = (): Option => new Option("-d, --detach", "print the run's id, and do not wait");

export function showStarted(job: JobView, options: GlobalOptions): void {
  const [inspect_command, stop_command] = ["inspect", "stop"].map((verb) =>
    commandFor(options, "scheduler", verb, job.short_id),
  );
  if (options.json) printJson({ ...job, inspect_command, stop_command });
  else printFields({ Run: job.id, Status: job.status, Inspect: inspect_command, Stop: stop_command });
}

/**
 * Starts a scheduler's job, and resolves to it for the caller to follow. Where there is one for each repository, or
 * nothing is waited for, this sees to all and resolves to nothing.
 */
export async function startFor(
  project: string,
  scheduler: string,
  order: { payload?: string; trigger?: string; subject?: number },
  options: GlobalOptions & { mock?: boolean; detach?: boolean; repo?: string[] },
): Promise<(() => Promise<JobView>) | undefined> {
  // A signal that comes meanwhile is for the job, so it is sent again once somebody follows that.
  let early: string | undefined;
  const hold = (signal: string): void => {
    early = signal;
  };
  for (const signal of SIGNALS) process.once(signal, hold);
  const json = { ...order, mock: options.mock, repositories: options.repo?.flatMap((one) => one.split(",")) };
  const job = await daemon()
    .ask(inProject.schedulers[":scheduler"].jobs.$post, { param: { project, scheduler }, json })
    .finally(() => SIGNALS.map((signal) => process.off(signal, hold)));
  if (early) setImmediate(() => process.kill(process.pid, early));
  if (job.batch) await followBatch(job, options);
  else if (options.detach) showStarted(job, options);
  else return async () => job;
  return undefined;
}
