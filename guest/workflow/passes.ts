import { readdir } from "node:fs/promises";
import { namesText } from "../code/index.js";
import { RunFault } from "../journal/index.js";
import { isBuiltIn, UserError } from "../support/index.js";
import type { RunContext } from "./context.js";
import type { Ending } from "./engine.js";
import type { OpenRun } from "./open-run.js";
import type { ResumeRequest } from "./request.js";
import { recordsOf } from "./resume/records.js";
import { matcherOf, pastOf } from "./resume/reuse.js";
import { Timeline } from "./resume/timeline.js";
import { excessFailures } from "./verdict.js";

const MAX_PASSES = 4;

/** Runs the script once, with the engine that `start` is given. */
export type Pass = (matcher: ReturnType<typeof matcherOf> | undefined) => Promise<Ending>;

/**
 * Runs the script, and commits its state if it succeeds. Where another run has changed what it read, the script starts
 * again, and all that does not depend on that is reused.
 */
export async function runPasses(
  { recorder, watched, isNew }: OpenRun,
  resume: ResumeRequest | undefined,
  context: RunContext,
  pass: Pass,
): Promise<Ending> {
  const { run } = recorder;
  const timelineOf = (): Timeline =>
    new Timeline(run.snapshots, { prefix: watched.prefix, isLeftOut: watched.leftOut.has });
  const timeline = timelineOf();
  const outdated = resume && !resume.reuseAll && !resume.asItStood && timeline.outdated(run.carried);
  if (outdated) recorder.emit({ type: "calls_outdated", ...outdated });
  let past = resume && pastOf(run.carried, resume, { timeline, isNew });

  for (let count = 1; ; count++) {
    const ending = await pass(past && matcherOf(past));
    const succeeded = ending.status === "completed" && !excessFailures({ ...run, status: "completed" });
    const changed = succeeded && !context.options.mock && !recorder.dryRun ? await context.memory.commit() : [];
    if (changed.length === 0) return ending;
    const what = `another run has changed the state ${namesText(changed)}`;
    if (count === MAX_PASSES)
      throw new RunFault("state", `${what} ${MAX_PASSES} times while this one ran, so nothing was written: resume it`);
    recorder.emit({
      type: "log",
      level: "warn",
      message: `${what} since this one read it, so the script starts again from there`,
    });
    const from = run.carried.length;
    for (const record of recordsOf(run)) recorder.emit({ type: "call_carried", record });
    context.worktrees.forget();
    past = pastOf(run.carried, {}, { timeline: timelineOf(), from });
  }
}

/** A review of no files would report no findings. */
export async function refuseEmptyReview({ header, code }: RunContext): Promise<void> {
  if (!isBuiltIn(header.file ?? "") || !code.watched.isOurs) return;
  if ((await readdir(header.workspace)).every((name) => name === ".git"))
    throw new UserError("there is nothing to review: the sandbox's workspace is empty. Give the agent a workspace");
}
