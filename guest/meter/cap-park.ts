import type { CapReport, Park } from "../journal/index.js";
import { formatUsd } from "../support/money/index.js";

/** Puts a cap into words, with the ways to raise it. `runId` is the run that a person would resume, if there is one. */
export function parkAtCap(cap: CapReport, runId: string, until?: number): Park {
  const sums = `is used up: ${formatUsd(cap.spent)} of ${formatUsd(cap.usd)}`;
  if (cap.dayOf) {
    const reason = `the budget of ${cap.dayOf} for today ${sums}. To go on today, raise budget.per_day and run "agent-compose up"`;
    return { cap, until, reason };
  }
  if (cap.subject)
    return {
      cap,
      reason: `the budget of #${cap.subject} ${sums}. To go on, raise budget.per_subject and run "agent-compose up"`,
    };
  const ways = [
    cap.isInComposeFile && 'raise budget.per_run and run "agent-compose up"',
    runId && `run "agent-compose workflow resume ${runId} --max-cost N"`,
  ].filter(Boolean);
  return { cap, reason: `the budget of this run ${sums}${ways.length > 0 ? `. To go on, ${ways.join(", or ")}` : ""}` };
}

/** This stays the same while only the sum that was spent grows. */
export const causeOfPark = ({ cap, reason }: Park): string =>
  cap ? `cap ${cap.dayOf ?? cap.subject ?? ""} ${cap.usd}` : reason;
