import type { RunState } from "../../../guest/journal/index.js";
import { reviewMarkdown, reviewOf, reviewSarif } from "../../../guest/reviews/index.js";
import { safeJson } from "../../support/print.js";

export type ReviewFormat = "markdown" | "json" | "sarif";

/** Gives nothing for a run that made no review. */
export function reviewText(runDir: string, run: RunState, format: ReviewFormat = "markdown"): string | undefined {
  const review = reviewOf(runDir, run);
  if (!review) return undefined;
  if (format === "markdown") return reviewMarkdown(review, runDir, run);
  return safeJson(format === "sarif" ? reviewSarif(review, run) : review, 2);
}
