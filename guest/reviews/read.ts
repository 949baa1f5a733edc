import * as z from "zod";
import type { Stored } from "../journal/events.js";
import type { RunState } from "../journal/fold.js";
import { loadValue } from "../journal/values.js";
import { UserError } from "../support/errors.js";
import { EXIT, type Json, oneLine } from "../support/index.js";
import { isReview, REVIEW_FORMAT, SEVERITIES, VERDICTS } from "./review.js";

const finding = z.looseObject({
  /** The same from one review to the next, also when its line moves. */
  id: z.string().optional(),
  /** Whether an earlier review had it. */
  status: z.enum(["new", "open"]).optional(),
  summary: z.string(),
  severity: z.enum(SEVERITIES),
  verdict: z.enum([...VERDICTS, "unverified"]),
  file: z.string().optional(),
  line: z.number().optional(),
  evidence: z.array(z.string()).default([]),
  details: z.string().optional(),
  repro: z.string().optional(),
  confidence: z.number().optional(),
  foundBy: z.array(z.string()).default([]),
});

const review = z.looseObject({
  format: z.literal(REVIEW_FORMAT),
  summary: z.string().optional(),
  findings: z.array(finding),
  refuted: z.array(finding).default([]),
  /** Those of earlier reviews that are gone, and those that a person has dismissed. */
  fixed: z.array(finding).default([]),
  dismissed: z.array(finding).default([]),
  failedCalls: z.array(z.object({ call: z.string(), error: z.string() })).default([]),
});

export type Finding = z.output<typeof finding>;
export type Review = z.output<typeof review>;

/** The review that a run gave, or had made when it failed. A sandbox may have written it, so its shape is checked. */
export function reviewOf(runDir: string, run: RunState, result: Stored | undefined = run.result): Review | undefined {
  const stored = result ?? run.notes.get("review");
  const value = stored && loadValue(runDir, stored);
  if (!isReview(value)) return undefined;
  const { data, error } = review.safeParse(value);
  if (error) throw new UserError(`the run's review is malformed: ${z.prettifyError(error)}`, EXIT.failed);
  return data;
}

/** A line for each finding that no earlier review had. It gives nothing for a value that is no review. */
export function newsOfReview(value: Json | undefined): string[] | undefined {
  const { data } = review.safeParse(value);
  const placeOf = ({ file, line }: Finding): string => (file ? ` (${file}${line ? `:${line}` : ""})` : "");
  const news = data?.findings.filter(({ status }) => status !== "open");
  return news?.map((one) => oneLine(`${one.severity}: ${one.summary}${placeOf(one)}${one.id ? ` [${one.id}]` : ""}`));
}
