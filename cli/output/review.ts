import type { RunState } from "../../guest/journal/fold.js";
import { reviewMarkdown } from "../../guest/workflow/review/markdown.js";
import { reviewOf } from "../../guest/workflow/review/read.js";
import { reviewSarif } from "../../guest/workflow/review/sarif.js";
import { safeJson } from "./print.js";

export type ReviewFormat = "markdown" | "json" | "sarif";

/** Gives nothing for a run that made no review. */
export function reviewText(runDir: string, run: RunState, format: ReviewFormat = "markdown"): string | undefined {
  const review = reviewOf(runDir, run);
  if (!review) return undefined;
  if (format === "markdown") return reviewMarkdown(review, runDir, run);
  return safeJson(format === "sarif" ? reviewSarif(review, run) : review, 2);
}
