// The calls that make worktrees and read their changes, and the ways to put other calls into one.

import * as z from "zod";
import { type Change, changeBranch, describeChange } from "../../code/index.js";
import { CallFailure, objectName, RunFault } from "../../journal/index.js";
import type { CommandOrder } from "../../process/index.js";
import { clip, isObject, type Json } from "../../support/index.js";
import type { PreparedCall } from "../call.js";
import type { RunContext } from "../context.js";
import { failing, handBack, Worktree } from "../worktrees/worktree.js";
import type { CallKind } from "./kind.js";
import { CallOptions } from "./options.js";

/** It rests on what it finds there, and on nothing else. */
export function inWorktree(call: PreparedCall, worktree: Worktree, command?: CommandOrder): PreparedCall {
  return {
    ...call,
    ...worktree.visit(command),
    basis: "content",
    details: { ...call.details, isolation: "worktree" },
    content: { ...call.content, found: worktree.found },
  };
}

/** Workers get the commit at which the run started, and all else the one that the workspace is at. */
const headOf = ({ options, header, code }: RunContext): string | undefined =>
  options.executor === "temporal" ? header.code?.commit : code.head;

/** A worktree with one call. */
export async function isolated(call: PreparedCall, run: RunContext): Promise<PreparedCall> {
  const base = headOf(run);
  return {
    ...call,
    ...new Worktree({ base }, run.worktrees.surround).visit(),
    basis: await run.worktrees.basisOf(base),
  };
}

/** For a call that reads a commit on another machine. */
export async function onCommit(call: PreparedCall, run: RunContext): Promise<PreparedCall> {
  const base = headOf(run);
  const perform: PreparedCall["run"] = (context) => {
    context.facts.base = base;
    return call.run(context);
  };
  return { ...call, basis: await run.worktrees.basisOf(base), run: perform };
}

export const prepareWorktree: CallKind = async (input, run) => {
  const given = new CallOptions("worktree", input.options);
  const isBase = (value: Json): boolean =>
    typeof value === "string" ? value.trim() !== "" : isObject(value) && objectName.safeParse(value.commit).success;
  const asked = given.read<string | Change>("base", "a ref or a change", isBase);
  given.reportUnknown(run.warn);
  const name = typeof asked === "object" ? asked.commit : asked;
  const { site } = run.worktrees.surround;
  const { git } = site.snapshots;
  // In a sandbox, only the branch that is checked out is a local one.
  const base = name ? ((await git.commitOf(name)) ?? (await git.commitOf(`origin/${name}`))) : headOf(run);
  return {
    prompt: `a worktree of ${name ?? "HEAD"}`,
    content: {},
    details: {},
    writes: false,
    basis: typeof asked === "object" ? "content" : await run.worktrees.basisOf(base),
    async run({ facts, index }) {
      if (!base)
        throw name
          ? new CallFailure("git", `worktree(): there is no commit "${clip(name, 200)}"`)
          : new RunFault("git", "a worktree needs a git repository with a commit");
      const id = `${run.header.runId}-a${index}`;
      Object.assign(facts, { worktree: id, base, looked: true });
      return { id, base };
    },
  };
};

const span = z.object({ base: objectName, commit: objectName });

/** Reads a worktree's change, or makes one of a commit that `merge` has built. */
export const prepareChange: CallKind = (input, run) => {
  const made = input.in ? run.worktrees.named(input.in).made : undefined;
  const { base, commit } = made ? { base: made.base, commit: made.changes?.head } : span.parse(input);
  return {
    prompt: commit ? `the change ${commit}` : "no change",
    content: { base },
    details: {},
    writes: false,
    basis: "content",
    async run({ facts, index }) {
      if (!base || !commit) return null;
      const { snapshots } = run.worktrees.surround.site;
      const branch = made?.changes?.branch ?? changeBranch(run.header.runId, `a${index}`);
      const change = await describeChange(snapshots.git, base, commit, branch).catch(failing);
      if (change.files.length === 0) return null;
      if (!made)
        await handBack(snapshots, { base, head: commit, branch }, Object.assign(facts, { base }), run.warn).catch(
          failing,
        );
      return change;
    },
  };
};
