import { FORMATS } from "../../../guest/start/index.js";
import { EXIT, plural, UserError } from "../../../guest/support/index.js";
import type { ResumePlan } from "../../../guest/workflow/index.js";
import { newRunId, planResume } from "../../../guest/workflow/index.js";
import { daemon } from "../../link/connection.js";
import { estimateResume, estimateText } from "../../runs/estimate.js";
import { RunHandle } from "../../runs/run-handle.js";
import { orderRun, type Start } from "../../runs/start.js";
import { askLine } from "../../support/ask.js";
import type { GlobalOptions } from "../../support/command.js";
import { print, printJson, table, tell } from "../../support/print.js";
import { outdatedText } from "../../views/text/run-text.js";

async function planFor({ request, owner }: Start): Promise<ResumePlan> {
  if (!owner) return planResume(request, FORMATS);
  // What is reused depends on the sandbox's own files and settings, so it is worked out there.
  const job = await daemon().followJob((await orderRun(request, owner, { dryRun: true })).run_id, () => {});
  if (!job.result_json) throw new UserError(job.error ?? `the job is ${job.status}`, EXIT.failed);
  return JSON.parse(job.result_json);
}

/** At a terminal, a resume that would pay again for finished calls because files have changed asks first. */
export async function confirmOutdated(start: Start): Promise<void> {
  const { resume } = start.request;
  if (
    !resume ||
    resume.reuse ||
    (start.owner && resume.code !== "latest") ||
    !process.stdin.isTTY ||
    !process.stderr.isTTY
  )
    return;
  // What would refuse it is said by the resume itself.
  const plan = await planFor({
    ...start,
    request: { ...start.request, runId: newRunId() },
  }).catch(() => undefined);
  if (!plan?.outdated) return;
  tell(outdatedText(plan.outdated));
  if (!/^y(es)?$/i.test(await askLine("Run them again? [y/N] ")))
    throw new UserError("nothing was resumed. With --reuse-all, their answers stand", EXIT.failed);
}

export async function dryRun(start: Start, options: GlobalOptions): Promise<void> {
  const plan = await planFor(start);
  const resumed = start.resumed?.run ?? (await RunHandle.find(String(start.request.resume?.runId)).read());
  const estimate = plan.completes ? undefined : estimateResume(resumed, plan);
  if (options.json) return printJson({ ...plan, estimate });
  const { calls, completes } = plan;
  const reused = calls.filter((call) => call.reused).length;
  const rechecked = calls.filter((call) => call.rechecked).length;
  const rechecks =
    rechecked > 0 ? ` ${plural(rechecked, "call")} would be rechecked, and paid for only after a difference.` : "";
  const rest = completes
    ? `Nothing ${rechecks && "else "}would run.`
    : `${plural(calls.length - reused - rechecked, "call")} would run first; what follows depends on them.`;
  const rows = table(calls, {
    ACTION: (call) => (call.rechecked ? "recheck" : call.reused ? "reuse" : "run"),
    LABEL: (call) => call.label,
    KEY: (call) => call.key,
    WHY: (call) => call.reason,
  });
  print(`${rows}\n\n${plural(reused, "call")} would be reused.${rechecks} ${rest}`);
  if (estimate) print(estimateText(estimate));
}
