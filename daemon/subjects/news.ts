// Decides what is news, from what the forge shows and what we have handled. For example:
//
//   a member labels issue 12          `label 301` is not among the keys that were seen, so a job starts
//   the job opens a pull request      nothing is new: our own comments and pushes are not news
//   a member comments on a line       `inline-7` starts the next job
//   its check fails while that runs   `check 9f2c… lint` waits, and is gone once the job has pushed
//
// Each piece has a key that follows from its content. So a look that is repeated, late or after a restart changes nothing.

import { dismissalsIn } from "../forge/dismissals.js";
import type { PullText } from "../forge/forge.js";
import { commentNews, faultsIn, type News } from "../forge/subject.js";
import type { ShownIssue, ShownRemark, SubjectView } from "../forge/subject-reader.js";
import type { Handled } from "../store/subjects.js";

export interface Rules {
  kind: "issues" | "own" | "others";
  label?: string;
  mention?: string;
  drafts?: boolean;
  maxRepairs: number;
  /** The time from which others' pull requests count. */
  since: number;
}

/** How the subject's latest job stands. One that was `interrupted` goes on by itself. */
export type JobState = "none" | "working" | "awaits-answer" | "failed" | "replaced" | "interrupted" | "done";

export interface Situation {
  view: SubjectView;
  job: JobState;
  /** This agent has itself pushed the pull request's head. */
  isOwnHead: boolean;
  /** `max_open` allows another issue. */
  hasRoom: boolean;
}

export type Ending = "closed" | "merged" | "unlabelled";
export type Obstacle = "outsider-label" | "outsider-edit" | "draft" | "max-open" | "max-repairs";

export type Decision = { handled: Handled } & (
  | { action: "end"; why: Ending }
  | { action: "wait"; why?: Obstacle }
  | { action: "replace" | "resume" }
  | { action: "start"; news: News[] }
);

export function decide(rules: Rules, before: Handled, situation: Situation): Decision {
  const { view, job } = situation;
  const ending = endingOf(rules, before, view);
  if (ending) return { action: "end", why: ending, handled: before };
  const obstacle = obstacleIn(rules, view);
  if (obstacle) return { action: "wait", why: obstacle, handled: before };

  const taken = view.issue ? takeText(before, view.issue) : before;
  const current = newsIn(rules, taken, situation);
  const handled = { ...taken, seen: stillSeen(rules, taken, current, view) };
  if (job === "working") return { action: "wait", handled };
  if (job === "interrupted") return { action: "resume", handled };

  const owed = job === "failed" || job === "replaced" ? handled.owed : [];
  const fresh = current.filter(({ key }) => !handled.seen.includes(key));
  const news = current.filter((one) => fresh.includes(one) || owed.includes(one.key));
  // Somebody pushed while it worked, so its change could not be added.
  const head = view.pull?.isOpen ? view.pull.commit : undefined;
  const wasOvertaken = job === "failed" && head !== handled.head && !situation.isOwnHead;
  const isDue = fresh.length > 0 || (news.length > 0 && (job === "replaced" || wasOvertaken));
  if (!isDue) return { action: "wait", handled: job === "failed" ? { ...handled, head } : handled };

  const isRepair = fresh.length > 0 && fresh.every(({ kind }) => kind === "check" || kind === "conflict");
  if (isRepair && handled.repairs >= rules.maxRepairs) return { action: "wait", why: "max-repairs", handled };
  if (job === "awaits-answer") return { action: "replace", handled };
  if (!situation.hasRoom && !head && job !== "replaced") return { action: "wait", why: "max-open", handled };
  return {
    action: "start",
    news,
    handled: {
      ...handled,
      seen: [...handled.seen, ...fresh.map(({ key }) => key)],
      owed: news.map(({ key }) => key),
      head,
      repairs: repairsAfter(handled.repairs, fresh, isRepair),
    },
  };
}

/** A check that fails on the base too is only reported, and so does not count. */
function repairsAfter(count: number, fresh: News[], isRepair: boolean): number {
  if (fresh.every(({ key }) => key.startsWith("check-of-base "))) return count;
  return isRepair ? count + 1 : 0;
}

function endingOf({ kind, label }: Rules, { seen }: Handled, { issue, pull }: SubjectView): Ending | undefined {
  const item = kind === "issues" ? issue : pull;
  if (!item?.isOpen) return pull?.isMerged ? "merged" : "closed";
  if (label && !item.labels.some((one) => one.toLowerCase() === label.toLowerCase())) return "unlabelled";
  // An issue whose pull request is over begins anew with a new label.
  if (pull && !pull.isOpen && seen.includes(labelKeyOf(issue))) return pull.isMerged ? "merged" : "closed";
  return undefined;
}

function obstacleIn({ kind, drafts }: Rules, { issue, pull }: SubjectView): Obstacle | undefined {
  if (issue && !issue.labelled?.isByMember) return "outsider-label";
  if (issue?.editedBy === "outsider") return "outsider-edit";
  return kind === "others" && pull?.isDraft && !drafts ? "draft" : undefined;
}

const labelKeyOf = (issue: ShownIssue | undefined): string => `label ${issue?.labelled?.id}`;

/** An outsider's issue stays as it was first seen with the label, unless members are known to have made the edits. */
function takeText(handled: Handled, issue: ShownIssue): Handled {
  const [{ text, edits }, label] = [handled, labelKeyOf(issue)];
  const now: PullText = { title: issue.title, body: issue.body };
  if (text?.label !== label) return { ...handled, text: { ...now, label } };
  const isEdited = text.title !== now.title || text.body !== now.body;
  const isTrusted = issue.isByMember || issue.editedBy === "members";
  return isEdited && isTrusted ? { ...handled, text: { ...now, label }, edits: edits + 1 } : handled;
}

/** Returns all that would be news if nothing had been handled. */
function newsIn(rules: Rules, { edits }: Handled, { view, isOwnHead }: Situation): News[] {
  const { issue, pull, thread } = view;
  const isForUs = (remark: ShownRemark): boolean => {
    if (rules.mention) return remark.body.toLowerCase().includes(rules.mention.toLowerCase());
    if (rules.kind !== "others") return true;
    return thread.some((one) => one.isOurs && one.thread && one.thread === remark.thread && one.at <= remark.at);
  };
  // What was said before is only part of the thread.
  const from = issue?.labelled?.at ?? rules.since;
  const comments = thread.filter((one) => !one.isOurs && one.at >= from && isForUs(one)).map(commentNews);
  const dismissals = dismissalsIn(thread);
  if (rules.kind === "others") {
    const push: News[] = isOwnHead ? [] : [{ kind: "push", key: `push ${pull?.commit}` }];
    return [
      ...push,
      ...comments,
      ...dismissals.map(({ key }): News => ({ kind: "dismissal", key: `dismissal ${key}` })),
    ];
  }
  // A dismissal speaks to the reviewer, and asks nothing of the fixer.
  const wishes = comments.filter(({ key }) => !dismissals.some(({ by }) => by === key));
  const ofIssue: News[] = issue ? [{ kind: "label", key: labelKeyOf(issue) }] : [];
  if (edits > 0) ofIssue.push({ kind: "edit", key: `edit ${edits}` });
  return [...ofIssue, ...wishes, ...faultsIn(view)];
}

/** Returns the keys that are worth keeping, with those that count as handled without a job. */
function stillSeen({ kind, since }: Rules, { seen }: Handled, current: News[], { pull }: SubjectView): string[] {
  const head = pull?.commit;
  const kept = seen.filter((key) => {
    const [word, commit] = key.split(" ");
    if (word === "conflict") return current.some((one) => one.key === key);
    return !/^(check|push)/.test(key) || commit === head;
  });
  const wasThereBefore = kind === "others" && pull && pull.updatedAt < since;
  // A check that was repaired in vain does not come again by failing on the base too.
  const ofBase = kept.filter((key) => key.startsWith("check ")).map((key) => key.replace("check", "check-of-base"));
  return [...new Set([...kept, ...ofBase, ...(wasThereBefore ? [`push ${head}`] : [])])];
}
