import { createBranch, GitError, type Snapshots } from "../../code/index.js";
import { CallFailure, type SavedWork } from "../../journal/index.js";
import { clip, messageOf } from "../../support/index.js";

/** A fault of git in a worktree fails that call, and not the run. */
export function rethrowAsCallFailure(error: unknown): never {
  throw error instanceof GitError ? new CallFailure("git", error.message) : error;
}

/** Keeps a change with the run, and makes it a branch of the workspace's repository. The store has `known` already. */
export async function saveChange(
  snapshots: Snapshots,
  { base, head, branch, previous }: { base: string; head: string; branch: string; previous?: string },
  warn: (message: string) => void,
  known: string[] = [],
): Promise<SavedWork["changes"]> {
  await snapshots.keepCommit(head, [base, ...known.filter((tip) => tip !== head)]);
  const status = (await snapshots.diff(base, head)).map((one) => `${one.status}\t${one.path}`).join("\n");
  const hasNoBranch = await createBranch(snapshots, branch, head, base, previous).then(
    () => undefined,
    (error) => {
      warn(`the branch ${branch} could not be made, so its change is only kept with the run: ${messageOf(error)}`);
      return true;
    },
  );
  return { branch, head, status: clip(status, 4000), hasNoBranch };
}
