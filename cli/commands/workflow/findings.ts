// The flags that lead from one review to what follows it.
import { InvalidArgumentError, Option } from "commander";
import { MOCK } from "../../../guest/providers/index.js";
import type { Finding } from "../../../guest/reviews/index.js";
import { reviewOf, SEVERITIES } from "../../../guest/reviews/index.js";
import { didYouMean, EXIT, isObject, type Json, plural, UserError } from "../../../guest/support/index.js";
import type { RunOptions } from "../../../guest/workflow/index.js";
import { dismissedFindings } from "../../runs/dismiss.js";
import { RunHandle } from "../../runs/run-handle.js";

export function failOnOption(): Option {
  return new Option("--fail-on <severity>", "exit 1 if a review has a finding this grave or worse, or is incomplete")
    .choices(SEVERITIES)
    .argParser((text) => {
      if (SEVERITIES.some((one) => one === text.trim().toLowerCase())) return text.trim().toLowerCase();
      throw new InvalidArgumentError(`Allowed choices are ${SEVERITIES.join(", ")}.${didYouMean(text, SEVERITIES)}`);
    });
}

/** A finding counts unless it was refuted or dismissed. */
export async function failOnFindings(runId: string, severity: Finding["severity"] | undefined): Promise<void> {
  if (!severity) return;
  const handle = RunHandle.find(runId);
  const review = reviewOf(handle.location.dir, await handle.read());
  if (!review) throw new UserError(`--fail-on needs a review, and ${runId} has made none`);
  const grave = review.findings.filter((one) => SEVERITIES.indexOf(one.severity) <= SEVERITIES.indexOf(severity));
  if (grave.length > 0)
    throw new UserError(
      `the review has ${plural(grave.length, "finding")} of severity ${severity} or worse`,
      EXIT.failed,
    );
  if (review.failedCalls.length > 0)
    throw new UserError(`the review is incomplete: ${plural(review.failedCalls.length, "call")} failed`, EXIT.failed);
}

/** `args`, with the confirmed findings of a review that nobody has dismissed since. */
export async function withFindingsOf(runId: string, args: Json | undefined, options: RunOptions): Promise<Json> {
  const handle = RunHandle.find(runId);
  const run = await handle.read();
  const review = reviewOf(handle.location.dir, run);
  if (!review) throw new UserError(`--from needs a review, and ${runId} has made none`);
  const isMadeUp = run.header?.options.mock || run.calls.some(({ description }) => description.provider === MOCK);
  if (isMadeUp && !options.mock && !options.answers && options.provider !== MOCK)
    throw new UserError(
      `${runId} was a rehearsal, so its findings are made up: add --mock, or run the review for real`,
    );
  if (args !== undefined && !isObject(args))
    throw new UserError("--from adds findings to the args, which must therefore be an object");
  const dismissed = await dismissedFindings(handle.location, run);
  const findings = review.findings.filter(({ id = "", verdict }) => verdict === "confirmed" && !dismissed.includes(id));
  return { ...args, findings: findings as Json };
}
