import { formatUsd } from "../../../guest/support/money/index.js";

export interface PullTotal {
  count: number;
  merged: number;
  costUsd: number;
  costPerMergeUsd: number | null;
}

export function totalText({ count, merged, costUsd, costPerMergeUsd }: PullTotal): string {
  if (count === 0) return "No pull request has been made yet.";
  const each = costPerMergeUsd === null ? "" : `, which is ${formatUsd(costPerMergeUsd)} for each merge`;
  return `${merged} of ${count} merged (${Math.round((100 * merged) / count)}%). All cost ${formatUsd(costUsd)}${each}.`;
}
