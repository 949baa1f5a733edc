// What a resume would do, worked out before it starts.

import { namesText } from "../../guest/code/index.js";
import { costText, type RunState } from "../../guest/journal/index.js";
import { EXIT, plural, UserError } from "../../guest/support/index.js";
import { planResume, type ResumePlan } from "../../guest/workflow/index.js";
import { daemon } from "../link/connection.js";
import { orderRun, type Start } from "./start.js";

export async function planFor({ request, owner }: Start): Promise<ResumePlan> {
  if (!owner) return planResume(request, (await import("../../guest/start/index.js")).FORMATS);
  // What is reused depends on the sandbox's own files and settings, so it is worked out there.
  const job = await daemon().followJob((await orderRun(request, owner, { dryRun: true })).run_id, () => {});
  if (!job.result_json) throw new UserError(job.error ?? `the job is ${job.status}`, EXIT.failed);
  return JSON.parse(job.result_json);
}

export function planText({ calls, completes }: ResumePlan): string {
  const reused = calls.filter((call) => call.reused).length;
  const rechecked = calls.filter((call) => call.rechecked).length;
  const rechecks =
    rechecked > 0 ? ` ${plural(rechecked, "call")} would be rechecked, and paid for only after a difference.` : "";
  const rest = completes
    ? `Nothing ${rechecks && "else "}would run.`
    : `${plural(calls.length - reused - rechecked, "call")} would run first; what follows depends on them.`;
  return `${plural(reused, "call")} would be reused.${rechecks} ${rest}`;
}

export function outdatedText({ count, usage, paths }: NonNullable<RunState["outdated"]>): string {
  return `${plural(count, "finished call")}, which cost ${costText(usage)}, looked at files that have changed since: ${namesText(paths)}`;
}
