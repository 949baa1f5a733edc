// A branch's pull request.

import type { Git } from "../../guest/code/index.js";
import { inline, sha256 } from "../../guest/support/index.js";
import type { Pull, PullText } from "../forge/forge.js";
import { fetchTip, sameChangeIn } from "./branch.js";

const MAX_CLOSED_PULLS = 20;
const FIELDS = ["title", "body"] as const;

/** Forges trim a text and change its line ends, and some mark a draft in its title. None of that is a person's edit. */
function factOf(field: keyof PullText, text: string): string {
  const words = field === "title" ? text.replace(/^(\s*(WIP:|\[WIP\]|Draft:|\[Draft\]|\(Draft\)))+/i, "") : text;
  return `${field} ${sha256(words.replaceAll("\r", "").trim())}`;
}

export const factsOf = (text: Partial<PullText>): string[] =>
  FIELDS.flatMap((field) => (text[field] === undefined ? [] : factOf(field, text[field])));

const APPROVAL = /\s*^Approved in agent-compose by .*\s*$(?![\s\S])/m;

/**
 * Returns a description that ends with who approved the change, last or now. A script cannot write that line itself.
 * `fitted` makes a text fit for the forge, and leaves some room.
 */
export function bodyOf(
  given: string | undefined,
  pull: Pull | undefined,
  approver: string | undefined,
  fitted: (text: string, room: number) => string,
): string | undefined {
  if (pull && given === undefined && !approver) return undefined;
  const line = approver
    ? fitted(`Approved in agent-compose by ${inline(approver)}.`, 0)
    : (APPROVAL.exec(pull?.body ?? "")?.[0].trim() ?? "");
  const words = (given ?? pull?.body ?? "").replace(/\s*^Approved in agent-compose by .*/gm, "");
  return [fitted(words, line.length + 2), line].filter(Boolean).join("\n\n");
}

/** Returns the parts of `text` that differ from a pull request's, where that still has what we wrote. */
export function editsTo(pull: Pull, text: Partial<PullText>, isOurs: (fact: string) => boolean): Partial<PullText> {
  const fields = FIELDS.filter((field) => {
    const [present, wanted] = [factOf(field, pull[field]), text[field]];
    return wanted !== undefined && present !== factOf(field, wanted) && isOurs(present);
  });
  return Object.fromEntries(fields.map((field) => [field, text[field]]));
}

/** Resolves to one of the latest closed pull requests that had this very change. */
export async function closedWith(
  git: Git,
  url: string,
  closed: Pull[],
  commit: string,
  fork: string,
): Promise<{ url: string; commit: string } | undefined> {
  const latest = closed.toSorted((a, b) => b.number - a.number).slice(0, MAX_CLOSED_PULLS);
  if (latest.length === 0) return undefined;
  // Its ref stays where it was closed, whereas Gitea gives the commit that the branch is at now.
  const listed = await git.lines(["ls-remote", "--", url, ...latest.map(({ ref }) => ref)]);
  const heads = new Map(listed.map((line) => line.split("\t").reverse() as [string, string]));
  for (const pull of latest) {
    const head = heads.get(pull.ref);
    // GitLab deletes the ref after a while, and then only a commit that we have ourselves can be compared.
    const tip = (await git.commitOf(head ?? pull.commit)) ?? (head && (await fetchTip(git, url, pull.ref)));
    const same = tip && ((await git.descends(tip, commit)) ? commit : await sameChangeIn(git, tip, commit, fork));
    if (same) return { url: pull.url, commit: same };
  }
  return undefined;
}
