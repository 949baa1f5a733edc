// Carries out `review()`. It plans from what the forge has, so it can be run again after a crash at any point.

import { EXIT, fenced, inline, UserError } from "../../guest/support/index.js";
import type { ReviewRequest } from "../../guest/workflow/index.js";
import type { Forge, LineComment, Pull, Remark, Status } from "../forge/forge.js";
import { keyIn, markFor } from "../forge/marks.js";
import type { SubjectReader } from "../forge/subject-reader.js";
import { turns } from "./comments.js";
import { spotsOf } from "./placing.js";
import { type CommentTarget, commentFact, NO_BRANCH, SETS_STATUS } from "./target.js";
import { forForge, titleForForge } from "./text.js";

type Comment = NonNullable<ReviewRequest["comments"]>[number];

/** GitHub allows no more. */
const DESCRIPTION_LENGTH = 140;
const FIXED = "**Fixed** in ";
const CHECK_STATES = { pending: "pending", success: "passed", failure: "failed", error: "failed" };

/** One request, with its pull request and the commit that it is about. */
interface Submission {
  reader: SubjectReader;
  target: CommentTarget;
  asked: ReviewRequest;
  pull: Pull;
  commit: string;
}

export function submitReview(
  reader: SubjectReader,
  target: CommentTarget,
  asked: ReviewRequest,
): Promise<{ url: string | null }> {
  const { forge } = reader;
  return turns.run(`${target.remote.url} #${asked.number}`, async () => {
    const pull = await forge.pull(asked.number);
    if (!pull)
      throw new UserError(`the repository has no pull request ${asked.number} that the token can see`, EXIT.failed);
    const submission = { reader, target, asked, pull, commit: asked.commit ?? pull.commit };
    const hasWords = Boolean(asked.body?.trim() || asked.comments?.length);
    const before = hasWords || asked.fixed?.length ? await ownRemarks(forge, pull) : [];
    for (const one of before)
      if (asked.fixed?.includes(keyIn(one.body) ?? "") && !one.body.startsWith(FIXED))
        await forge.edit({ on: "pull", number: pull.number }, one, `${FIXED}${submission.commit}.\n\n${one.body}`);
    const url = hasWords ? await write(submission, before) : null;
    if (asked.status) await setStatus(forge, target, pull, submission.commit, asked.status);
    return { url };
  });
}

async function ownRemarks(forge: Forge, { number }: Pull): Promise<Remark[]> {
  const isSelf = await forge.self();
  const all = [...(await forge.comments({ on: "pull", number })), ...(await forge.reviews(number))];
  return all.filter(({ author }) => isSelf(author));
}

const withMark = (remarks: Remark[], mark: string): Remark[] =>
  remarks.filter(({ body }) => body.trimEnd().endsWith(mark));

/** Resolves to the review's address. */
async function write(submission: Submission, before: Remark[]): Promise<string> {
  const { reader, target, asked, pull, commit } = submission;
  const { forge } = reader;
  const name = `review ${asked.name} ${commit}`;
  const mark = markFor(target.author, name);
  const marks = new Map(
    asked.comments?.map((one, at) => [one, markFor(target.author, one.key ? "review" : `${name} ${at}`, one)]),
  );
  const signed = (text: string, end: string): string =>
    `${forForge(text, target.secrets, forge.most.body - end.length - 100)}\n\n${end}`;
  if (withMark(before, mark).length === 0) {
    const due = [...marks].filter(([, its]) => withMark(before, its).every(({ body }) => body.startsWith(FIXED)));
    const spots = await spotsFor(
      submission,
      due.map(([one]) => one),
    );
    const placed = new Map<Comment, LineComment>();
    for (const [at, [one, its]] of due.entries()) {
      const spot = spots[at];
      if (spot)
        placed.set(one, { ...spot, body: signed(textOf(one, forge.hasSuggestions && spot.line !== undefined), its) });
    }
    await forge.submit(pull, [...placed.values()], (refused) => {
      const rest = due
        .map(([one]) => one)
        .filter((one) => !placed.has(one) || refused.includes(placed.get(one) as LineComment));
      const parts = [asked.body?.trim(), ...rest.map((one) => `${whereOf(one)}${textOf(one, false)}`)];
      return signed(parts.filter(Boolean).join("\n\n---\n\n") || `Review of ${commit}.`, mark);
    });
  }
  const after = await ownRemarks(forge, pull);
  const written = [mark, ...marks.values()].flatMap((one) => withMark(after, one));
  target.records.note(
    NO_BRANCH,
    written.map(({ id }) => commentFact(id)),
  );
  return withMark(after, mark)[0]?.url || pull.url;
}

async function spotsFor({ reader, pull, commit }: Submission, comments: Comment[]): ReturnType<typeof spotsOf> {
  const base = comments.some(({ path }) => path) && (await reader.forge.tipOf(pull.base));
  if (!base) return [];
  return reader.parts.withCommits(pull, base, (git) =>
    spotsOf(git, { base, head: pull.commit, reviewed: commit }, comments),
  );
}

const whereOf = ({ path, line, side }: Comment): string =>
  path ? `${inline(line ? `${path}:${line}` : path)}${side === "old" ? ", as it was" : ""}\n\n` : "";

function textOf({ body, suggestion }: Comment, canBeApplied: boolean): string {
  if (suggestion === undefined) return body;
  const code = fenced(suggestion.replace(/\r?\n$/, ""));
  return canBeApplied
    ? `${body}\n\n${code.replace(/^`+/, "$&suggestion")}`
    : `${body}\n\nIn place of that line:\n\n${code}`;
}

async function setStatus(
  forge: Forge,
  { statusName: name, secrets, records }: CommentTarget,
  pull: Pull,
  commit: string,
  { state, description: given }: Omit<Status, "name">,
): Promise<void> {
  const description = titleForForge(given, secrets, DESCRIPTION_LENGTH);
  const now = (await forge.checksOf(commit)).find((one) => one.name === name);
  // GitLab refuses to start a status that is running.
  if (now?.state === CHECK_STATES[state] && (state === "pending" || now.description === description)) return;
  records.note(NO_BRANCH, [SETS_STATUS]);
  await forge.setStatus(pull, commit, { name, state, description });
}

/** Fails a commit's status, unless a review has come to an end there. */
export async function failOpenStatus(
  forge: Forge,
  target: CommentTarget,
  pull: Pull,
  commit: string,
  description: string,
): Promise<void> {
  const now = (await forge.checksOf(commit)).find(({ name }) => name === target.statusName);
  if (!now || now.state === "pending") await setStatus(forge, target, pull, commit, { state: "error", description });
}
