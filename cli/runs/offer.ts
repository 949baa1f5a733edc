// What a view tells a person who has pressed Resume, before anything is paid for.

import { CAP_PARK, costOfChain, hasEnded, type RunState, spentBy } from "../../guest/journal/index.js";
import { messageOf, plural } from "../../guest/support/index.js";
import { formatUsd } from "../../guest/support/money/index.js";
import { estimateResume, estimateText } from "./estimate.js";
import { outdatedText, planFor, planText } from "./plan.js";
import type { RunHandle } from "./run-handle.js";
import { resumeOf } from "./start.js";

export interface ResumeOffer {
  text: string;
  /** A limit that is used up, and has to be raised. */
  limit?: { name: "maxCost" | "tokenBudget"; title: string; suggested: number };
  /** The run's edits are gone from its folder, and have to be put back. */
  restore?: boolean;
  /** A resume would launch nothing, and end as this run did. */
  isPointless?: boolean;
}

function limitOf(run: RunState): ResumeOffer["limit"] {
  if (run.error?.code === "budget")
    return {
      name: "tokenBudget",
      title: `A token budget above the ${spentBy(run)} spent`,
      suggested: 2 * spentBy(run),
    };
  const { cap } = run.parked.get(CAP_PARK) ?? {};
  const spent = cap?.spent ?? costOfChain(run);
  const isReached = cap ? !cap.dayOf && !cap.subject : spent >= Number(run.header?.options.maxCost ?? Infinity);
  const title = `A cap in dollars above the ${formatUsd(spent)} spent`;
  return isReached && run.status !== "completed"
    ? { name: "maxCost", title, suggested: Math.ceil(2 * spent) || 1 }
    : undefined;
}

export async function resumeOffer(handle: RunHandle): Promise<ResumeOffer> {
  const run = await handle.read();
  const limit = limitOf(run);
  if (!hasEnded(run)) return { text: "It goes on where it is, and pays for nothing again.", limit };
  // In a sandbox the run gets its own files back, so none of its answers is out of date.
  if (handle.location.owner) {
    const kept = run.calls.filter(({ result }) => result && !result.error).length;
    const text = `It goes on as a new run, on the files that it left. ${plural(kept, "call")} finished and can be reused; ${run.calls.length - kept} did not.`;
    return { text, limit, isPointless: run.status === "completed" && run.failedCount === 0 };
  }
  const options = limit && { [limit.name]: limit.suggested };
  let lost: string | undefined;
  const plan = await planFor(resumeOf(handle, run, {}, options)).catch((refusal) => {
    lost = messageOf(refusal);
    return planFor(resumeOf(handle, run, { code: "restore" }, options)).catch(() => Promise.reject(refusal));
  });
  const estimate = plan.completes ? undefined : estimateResume(run, plan);
  const lines = [
    lost,
    plan.outdated && `${outdatedText(plan.outdated)}.`,
    planText(plan),
    estimate && estimateText(estimate),
  ];
  const isPointless = run.status === "completed" && !lost && plan.completes && plan.calls.every(({ reused }) => reused);
  return { text: lines.filter(Boolean).join("\n"), limit, restore: lost !== undefined, isPointless };
}
