import type { JobView } from "../../../daemon/api/views.js";
import type { JobProgress } from "../../../daemon/jobs/progress.js";
import { EXIT, messageOf } from "../../../guest/support/index.js";
import { ofJob } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { warn } from "../../support/print.js";

export const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"];

interface Attendant {
  take(news: JobProgress): void;
  withOutput?: boolean;
  onStarted?(job: JobView): void;
  onStopping?(): void;
}

/** Starts a job and follows it to its end. A signal stops the job, and a second Ctrl-C ends only this command. */
export async function attend(start: () => Promise<JobView>, attendant: Attendant): Promise<JobView> {
  const client = daemon();
  let isStopping = false;
  const onSignal = (signal: string): void => {
    if (isStopping) return void (signal === "SIGINT" && process.exit(EXIT.interrupted));
    isStopping = true;
    attendant.onStopping?.();
    starting
      .then(({ id }) => client.ask(ofJob.stop.$post, { param: { job: id }, json: { reason: `stopped by ${signal}` } }))
      .catch((error) => warn(messageOf(error)));
  };
  for (const signal of SIGNALS) process.on(signal, onSignal);
  const starting = start();
  try {
    const job = await starting;
    attendant.onStarted?.(job);
    return await client.followJob(job.id, (news) => attendant.take(news), attendant.withOutput ? 0 : undefined);
  } finally {
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
}
