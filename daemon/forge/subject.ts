// Makes what a script gets as `args.subject`. `types/workflow.d.ts` describes it for users.

import { EXIT, type JsonObject, plain, UserError } from "../../guest/support/index.js";
import type { SubjectRequest } from "../../guest/workflow/index.js";
import { dismissalsIn } from "./dismissals.js";
import { withoutInvisible } from "./displayed.js";
import type { Forge, Issue } from "./forge.js";
import type { ShownCheck, ShownRemark, SubjectReader, SubjectView } from "./subject-reader.js";

const LOG_LENGTH = 8000;
/** What is new is always given. Of the rest, this much of the latest is. */
const MAX_THREAD_LENGTH = 500_000;

/** One piece of news. Its `key` is the same whenever it is seen. */
export interface News {
  kind: "label" | "edit" | "comment" | "check" | "conflict" | "push" | "dismissal";
  key: string;
}

export const commentNews = ({ id }: ShownRemark): News => ({ kind: "comment", key: id });
export const checkNews = ({ name, failsOnBase }: ShownCheck, head: string): News => ({
  kind: "check",
  key: `${failsOnBase ? "check-of-base" : "check"} ${head} ${name}`,
});

/** Returns a pull request's failed checks and its conflict. */
export function faultsIn({ pull, checks, comparison }: SubjectView): News[] {
  if (!pull?.isOpen) return [];
  const failed = checks.filter(({ state }) => state === "failed").map((one) => checkNews(one, pull.commit));
  return comparison?.conflicts ? [...failed, { kind: "conflict", key: `conflict ${pull.commit}` }] : failed;
}

/** Returns what the forge itself shows to be waiting for us. A run that has no records takes that for its news. */
export function outstandingIn(view: SubjectView): News[] {
  const { pull, thread } = view;
  if (!pull?.isOpen) return [{ kind: "label", key: "asked" }];
  const answered = new Set([...thread.map(({ answers }) => answers), ...dismissalsIn(thread).map(({ by }) => by)]);
  const open = thread.filter(({ id, at, isOurs }) => !isOurs && at >= pull.createdAt && !answered.has(id));
  return [...open.map(commentNews), ...faultsIn(view)];
}

/** Reads an issue that a script names, with the open pull request of `branch`. */
export async function readIssue(reader: SubjectReader, { number, branch }: SubjectRequest): Promise<JsonObject> {
  const { forge } = reader;
  const issue = await forge.issue(number);
  if (!issue) throw new UserError(`the repository has no issue ${number} that the token can see`, EXIT.failed);
  const pull = branch ? (await forge.pullsOf(branch)).find(({ isOpen }) => isOpen) : undefined;
  const view = await reader.complete(await reader.read(issue, pull));
  return subjectOf(forge, view, outstandingIn(view));
}

export interface SubjectExtras {
  /** A change that waited for an approval when its job was replaced. */
  unpublished?: { base: string; commit: string };
  mention?: string;
  /** The findings that the team has dismissed, here or on other pull requests. */
  dismissed?: JsonObject[];
}

const factsOf = ({ number, url, title, body, author }: Issue): JsonObject => ({
  ...{ number, url, title, body },
  author: author.name,
});

export async function subjectOf(
  forge: Forge,
  { issue, pull: given, thread, checks, comparison }: SubjectView,
  news: News[],
  { unpublished, mention, dismissed = [] }: SubjectExtras = {},
): Promise<JsonObject> {
  const pull = given?.isOpen ? given : undefined;
  const keys = new Set(news.map(({ key }) => key));
  let room = MAX_THREAD_LENGTH;
  const fits = ({ id, body, diff = "" }: ShownRemark): boolean => {
    room -= body.length + diff.length;
    return room >= 0 || keys.has(id);
  };
  const kept = thread.toReversed().filter(fits).reverse();
  const checkOf = async (check: ShownCheck): Promise<JsonObject> => {
    const { name, state, description, url, job, failsOnBase } = check;
    const log = job && pull && state === "failed" ? await forge.logOf(job, pull.commit) : undefined;
    return {
      ...{ name, state, url, failsOnBase, description: withoutInvisible(description) },
      log: log ? withoutInvisible(plain(log)).slice(-LOG_LENGTH) : null,
      isNew: state === "failed" && keys.has(checkNews(check, String(pull?.commit)).key),
    };
  };
  const { number = 0, url = "" } = issue ?? given ?? {};
  return {
    ...{ number, url, on: issue ? "issue" : "pull" },
    issue: issue ? factsOf(issue) : null,
    pull: pull
      ? {
          ...factsOf(pull),
          ...{ isDraft: pull.isDraft, isFork: pull.isFork, branch: pull.branch, head: pull.commit, base: pull.base },
          baseCommit: comparison?.baseCommit ?? null,
          mergeBase: comparison?.mergeBase ?? null,
        }
      : null,
    thread: kept.map(({ id, on, number, url, body, author, isOurs, answers, path, line, diff, verdict }) => ({
      ...{ id, on, number, url, body, author: author.name, isOurs, isNew: keys.has(id) },
      ...{ answers: answers ?? null, verdict: verdict ?? null },
      ...{ path: path ?? null, line: line ?? null, diff: diff ?? null },
    })),
    omitted: thread.length - kept.length,
    checks: await Promise.all(checks.map(checkOf)),
    conflicts: comparison?.conflicts ?? false,
    news: [...new Set(news.map(({ kind }) => kind))],
    unpublished: unpublished ?? null,
    mention: mention ?? null,
    dismissed,
  };
}
