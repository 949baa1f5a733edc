import { EXIT, UserError } from "../../../guest/support/index.js";
import { newRunId } from "../../../guest/workflow/index.js";
import { estimateResume, estimateText } from "../../runs/estimate.js";
import { outdatedText, planFor, planText } from "../../runs/plan.js";
import { RunHandle } from "../../runs/run-handle.js";
import type { Start } from "../../runs/start.js";
import { askLine } from "../../support/ask.js";
import type { GlobalOptions } from "../../support/command.js";
import { print, printJson, table, tell } from "../../support/print.js";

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
  const rows = table(plan.calls, {
    ACTION: (call) => (call.rechecked ? "recheck" : call.reused ? "reuse" : "run"),
    LABEL: (call) => call.label,
    KEY: (call) => call.key,
    WHY: (call) => call.reason,
  });
  print(`${rows}\n\n${planText(plan)}`);
  if (estimate) print(estimateText(estimate));
}
