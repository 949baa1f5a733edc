// The calls that make worktrees and read their changes, and the ways to put other calls into one.

import * as z from "zod";
import { changeBranch, describeChange } from "../../code/index.js";
import { CallFailure, objectName, RunFault } from "../../journal/index.js";
import { clip } from "../../support/index.js";
import type { CallContext, PreparedCall, Reply } from "../call.js";
import { ON_CONTENT } from "../call.js";
import type { RunContext } from "../context.js";
import { onCommit } from "../workplaces.js";
import { rethrowAsCallFailure, saveChange } from "../worktrees/save-change.js";
import { Worktree, type WorktreeCommand } from "../worktrees/worktree.js";
import type { CallKind } from "./kind.js";
import { decodeOptions } from "./options.js";

/** A call in a worktree depends on what it finds there, and on nothing else. */
export function inWorktree(call: PreparedCall, worktree: Worktree, command?: WorktreeCommand): PreparedCall {
  return {
    ...call,
    ...worktree.admit(command),
    dependsOn: ON_CONTENT,
    details: { ...call.details, isolation: "worktree" },
    content: { ...call.content, found: worktree.history },
  };
}

/** Gives a call a worktree of its own. */
export async function isolated(call: PreparedCall, run: RunContext): Promise<PreparedCall> {
  const base = run.code.head;
  return { ...call, ...new Worktree({ base }, run).admit(), dependsOn: await run.worktrees.dependencyOn(base) };
}

const OPTIONS = {
  base: z.union([z.string().regex(/\S/), z.object({ commit: objectName })]).describe("a ref or a change"),
};

const worktreeIdOf = ({ runId, index }: CallContext): string => `${runId}-a${index}`;

export const prepareWorktree: CallKind = async (input, run) => {
  const { base: asked } = decodeOptions("worktree", OPTIONS, input.options, run.warn);
  const name = typeof asked === "object" ? asked.commit : asked;
  const { git } = run.checkouts.maker.snapshots;
  // In a sandbox, only the branch that is checked out is a local one.
  const base = name ? ((await git.commitOf(name)) ?? (await git.commitOf(`origin/${name}`))) : run.code.head;
  return {
    prompt: `a worktree of ${name ?? "HEAD"}`,
    content: {},
    details: {},
    writes: false,
    dependsOn: typeof asked === "object" ? ON_CONTENT : await run.worktrees.dependencyOn(base),
    workplace: onCommit(base, run, worktreeIdOf),
    async run(context) {
      if (!base && name) throw new CallFailure("git", `worktree(): there is no commit "${clip(name, 200)}"`);
      if (!base) throw new RunFault("git", "a worktree needs a git repository with a commit");
      return { value: { id: worktreeIdOf(context), base } };
    },
  };
};

const span = z.object({ base: objectName, commit: objectName });

/** Reads a worktree's change, or makes one of a commit that `merge` has built. */
export const prepareChange: CallKind = (input, run) => {
  const saved = input.in ? run.worktrees.named(input.in).saved : undefined;
  const { base, commit } = input.in ? { base: saved?.base, commit: saved?.changes?.head } : span.parse(input);
  async function describe({ runId, index }: CallContext): Promise<Reply> {
    if (!base || !commit) return { value: null };
    const { snapshots } = run.checkouts.maker;
    const branch = saved?.changes?.branch ?? changeBranch(runId, `a${index}`);
    const value = await describeChange(snapshots.git, base, commit, branch);
    if (value.files.length === 0) return { value: null };
    return saved
      ? { value }
      : { value, saved: { base, changes: await saveChange(snapshots, { base, head: commit, branch }, run.warn) } };
  }
  return {
    prompt: commit ? `the change ${commit}` : "no change",
    content: { base },
    details: { commit },
    writes: false,
    dependsOn: ON_CONTENT,
    run: (context) => describe(context).catch(rethrowAsCallFailure),
  };
};
