// An agent with `repositories` answers an invoke with one job for each.

import { setTimeout as sleep } from "node:timers/promises";
import type { JobView } from "../../../daemon/api/views.js";
import { clip, EXIT, oneLine, plural, UserError } from "../../../guest/support/index.js";
import { inProject, ofJob } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import type { GlobalOptions } from "../../support/command.js";
import { commandFor } from "../../support/hints.js";
import { print, printJson, table, tell } from "../../support/print.js";
import { SIGNALS } from "../jobs/attend.js";
import { jobStatusText } from "./history.js";

const POLL_MS = 250;

/** Follows the jobs to their ends, unless `detach` is set. A signal stops them. */
export async function followBatch(
  { project_name: project, batch }: JobView,
  options: GlobalOptions & { detach?: boolean },
): Promise<void> {
  const read = async (): Promise<JobView[]> =>
    (await daemon().ask(inProject.batches[":batch"].$get, { param: { project, batch: String(batch) } })).runs;
  let stoppedBy: string | undefined;
  const onSignal = (signal: string): void => {
    if (stoppedBy) process.exit(EXIT.interrupted);
    stoppedBy = signal;
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  const told = new Map<string, string>();
  let jobs = await read();
  while (!options.detach && jobs.some(({ completed_at }) => !completed_at)) {
    for (const job of jobs.filter((one) => !options.json && told.get(one.id) !== jobStatusText(one))) {
      told.set(job.id, jobStatusText(job));
      tell(`${job.repository}: ${jobStatusText(job)}`);
    }
    const stop = ({ id }: JobView): Promise<unknown> =>
      daemon().ask(ofJob.stop.$post, { param: { job: id }, json: { reason: `stopped by ${stoppedBy}` } });
    await (stoppedBy ? Promise.all(jobs.map(stop)) : sleep(POLL_MS));
    // The daemon may be on its way back from a crash.
    jobs = await read().catch((error) =>
      error.exitCode === EXIT.noDaemon && !stoppedBy ? jobs : Promise.reject(error),
    );
  }
  for (const signal of SIGNALS) process.off(signal, onSignal);

  const failed = jobs.filter(({ completed_at, status }) => completed_at && status !== "succeeded");
  const status = failed.length > 0 ? "failed" : options.detach ? "running" : "succeeded";
  if (options.json) printJson({ status, jobs });
  else
    print(
      table(jobs, {
        REPOSITORY: (job) => job.repository,
        RUN: (job) => job.short_id,
        STATUS: jobStatusText,
        NOTE: ({ error }) => error && clip(oneLine(error), 300),
      }),
    );
  if (failed.length > 0 && !options.detach)
    throw new UserError(
      `${failed.length} of ${plural(jobs.length, "job")} did not succeed. To take one up again: ${commandFor(options, "scheduler", "retry", "RUN")}`,
      EXIT.failed,
    );
}
