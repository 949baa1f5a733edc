import { CHANGE_BRANCHES, type Git } from "../../code/index.js";
import type { CallState } from "../../journal/index.js";
import { oneLine } from "../../support/index.js";
import type { PublishRequest } from "../hosts/outgoing.js";

/** Tells which commits below a change are the run's own work. That includes the changes on top of which it was made. */
export async function ownCommitsOf(
  git: Git,
  change: { base: string; commit: string },
  calls: readonly CallState[],
): Promise<Pick<PublishRequest, "bases" | "untitled">> {
  const baseOf = new Map(calls.map(({ result }) => [result?.saved?.changes?.head, result?.saved?.base]));
  const heads = [change.commit];
  let { base } = change;
  for (let below = baseOf.get(base); below && !heads.includes(base); below = baseOf.get(base)) {
    heads.push(base);
    base = below;
  }
  // An agent, or a merge, may have brought in the user's other branches. One that has the change is only a look at it.
  const without = heads.map((head) => `--no-contains=${head}`);
  const branches = Object.entries(await git.refs(...without, "refs/heads", "refs/remotes"))
    .filter(([name]) => !name.startsWith(`refs/heads/${CHANGE_BRANCHES}`))
    .map(([, tip]) => tip);
  const revisions = [change.commit, ...[base, ...branches].map((tip) => `^${tip}`)];
  const args = ["rev-list", "--stdin", "--boundary", "--no-commit-header", "--format=%m%H %s"];
  const commits = (await git.lines(args, `${revisions.join("\n")}\n`)).map((line) => {
    const [, mark, id = "", subject = ""] = /^(.)(\w+) (.*)$/s.exec(line) ?? [];
    return { isBase: mark === "-", id, subject };
  });
  // What a call leaves uncommitted is committed under its label.
  const labels = new Set(calls.map(({ description }) => oneLine(description.label) || "Change"));
  return {
    bases: commits.filter(({ isBase }) => isBase).map(({ id }) => id),
    untitled: commits.filter(({ isBase, subject }) => !isBase && labels.has(subject)).map(({ id }) => id),
  };
}
