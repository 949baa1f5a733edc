// What people are told of a subject: in listings, and in comments on the subject itself.

import { clip, plural } from "../../guest/support/index.js";
import { formatUsd } from "../../guest/support/money/index.js";
import type { SubjectView } from "../forge/subject-reader.js";
import type { JobRow } from "../store/jobs.js";
import type { Decision, JobState, Rules } from "./news.js";

const ERROR_LENGTH = 3000;

export interface Standing {
  rules: Rules & { maxOpen: number };
  view: SubjectView;
  decision: Decision;
  job?: JobRow;
  state: JobState;
  jobCount: number;
  spentUsd: number;
  capUsd: number;
}

const ENDINGS = { merged: "merged", closed: "closed", unlabelled: "ended, since its label was removed" };

const isParked = ({ state, spentUsd, capUsd }: Standing): boolean => state === "working" && spentUsd >= capUsd;

/** Says where a subject stands, and why it waits. */
export function standingText(standing: Standing): string {
  const { rules, view, decision, state, job, capUsd } = standing;
  if (decision.action === "end") return ENDINGS[decision.why];
  if (isParked(standing)) return `parked: it has used up budget.per_subject, which is ${formatUsd(capUsd)}`;
  if (state === "awaits-answer") return "waiting for an approval";
  if (state === "working") return "working";
  switch (decision.action === "wait" && decision.why) {
    case "outsider-label":
      return "waiting for a member to give it the label";
    case "outsider-edit":
      return "waiting for a member to label it again, since it was edited after the label";
    case "draft":
      return "waiting, since it is a draft";
    case "max-open":
      return `waiting for its turn, since max_open is ${rules.maxOpen}`;
    case "max-repairs":
      return `waiting for a member's comment, after ${plural(rules.maxRepairs, "repair")} in a row`;
  }
  if (state === "failed") return "waiting for news or a retry, since its job failed";
  if (job?.status === "canceled") return "waiting for news, since its job was canceled";
  return view.pull?.isOpen && rules.kind !== "others" ? "waiting for a review" : "waiting for news";
}

/** Returns the comments that the subject should have, by their names. */
export function noticesOf(standing: Standing): Record<string, string> {
  const { rules, view, decision, job, state, jobCount, spentUsd, capUsd } = standing;
  const why = decision.action === "wait" ? decision.why : undefined;
  const comment = rules.mention ? `A member's comment with ${codeOf(rules.mention)} in it` : "A member's comment";
  const notices: Record<string, string> = {};
  // A reviewer's own review says where it stands, and a stranger's label must not make us write.
  if (rules.kind !== "others" && (jobCount > 0 || why === "max-open" || why === "outsider-edit")) {
    const pull = view.issue && view.pull ? ` The pull request is ${view.pull.url}.` : "";
    notices.status = `Status: ${standingText(standing)}.${pull}\n\nCost: ${formatUsd(spentUsd)} in ${plural(jobCount, "job")}.`;
  }
  if (decision.action === "end") return notices;
  if (job && state === "failed")
    notices[`failed ${job.id} ${job.attempt}`] =
      `The job ${job.id.slice(0, 12)} failed. ${rules.kind === "others" ? "A push" : comment}, or \`agent-compose scheduler retry\`, starts it again.\n\n${fenced(clip(job.error ?? "", ERROR_LENGTH))}`;
  if (why === "max-repairs")
    notices[`repairs ${jobCount}`] =
      `This still has a failed check or a conflict after ${plural(rules.maxRepairs, "repair")} in a row, so it is left to you. ${comment} starts the work again.`;
  if (isParked(standing))
    notices[`parked ${capUsd}`] =
      `The work on this is parked, since it has used up its budget of ${formatUsd(capUsd)}. To go on, raise \`budget.per_subject\` and run \`agent-compose up\`.`;
  return notices;
}

const ticksFor = (text: string, least: number): string =>
  "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map((run) => run.length + 1)));
const codeOf = (text: string): string => `${ticksFor(text, 1)} ${text} ${ticksFor(text, 1)}`;
const fenced = (text: string): string => `${ticksFor(text, 3)}\n${text}\n${ticksFor(text, 3)}`;
