import { addUsd, formatUsd } from "../support/money/index.js";
import type { Usage } from "./events.js";

export const NO_USAGE: Usage = { inputTokens: 0, cachedInputTokens: 0, outputTokens: 0, costUsd: 0 };

const MARKS = ["unpriced", "estimated", "unmetered", "selfReported"] as const;

export function tokensOf(usage: Usage = NO_USAGE): number {
  return usage.inputTokens + usage.outputTokens;
}

/** Tokens that have no cost count as unpriced, with or without the mark. */
const isUnpriced = (usage: Usage): boolean => usage.unpriced ?? (usage.costUsd === undefined && tokensOf(usage) > 0);

export function addUsage(a: Usage = NO_USAGE, b: Usage = NO_USAGE): Usage {
  const sum: Usage = {
    inputTokens: a.inputTokens + b.inputTokens,
    cachedInputTokens: a.cachedInputTokens + b.cachedInputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
  };
  for (const mark of MARKS) if (a[mark] || b[mark]) sum[mark] = true;
  if (isUnpriced(a) || isUnpriced(b)) sum.unpriced = true;
  const costUsd = addUsd(a.costUsd, b.costUsd);
  if (costUsd > 0 || !(sum.unpriced || sum.unmetered)) sum.costUsd = costUsd;
  if (a.assumedUsd || b.assumedUsd) sum.assumedUsd = addUsd(a.assumedUsd, b.assumedUsd);
  return sum;
}

/** What it counts as against a cap. */
export function countedUsd({ costUsd, assumedUsd }: Usage = NO_USAGE): number {
  return addUsd(costUsd, assumedUsd);
}

/** Such as `$0.42`, `~$0.42` where a part is estimated, `unpriced` or `$0.42 + unmetered`. */
export function costText(given: Usage = NO_USAGE): string {
  const { costUsd, estimated, unpriced, unmetered } = addUsage(given);
  const known = costUsd !== undefined && `${estimated ? "~" : ""}${formatUsd(costUsd)}`;
  return [known, unpriced && "unpriced", unmetered && "unmetered"].filter(Boolean).join(" + ");
}

/** The marks of a cost in words, for where there is room. */
export function costNotes(given: Usage = NO_USAGE): string[] {
  const { estimated, unpriced, unmetered, selfReported } = addUsage(given);
  return [
    unpriced && "a model has no known price",
    estimated && "a price or a request's usage is estimated",
    unmetered && "a reply could not be read",
    selfReported && "by the program's own count",
  ].flatMap((note) => note || []);
}
