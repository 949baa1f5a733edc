// Converts the calls and outputs that earlier releases left in Temporal. No other code knows their forms.
//
// Those releases sent a command as an agent's request with a `worktree.command`, and its outcome as that agent's reply.

import type { CheckoutState, Git, WorktreeSpec } from "../../code/index.js";
import type { CommandSpec } from "../../process/index.js";
import type { AgentRequest, Attempt } from "../../providers/provider.js";
import type { CallOutput, RemoteCall } from "./protocol.js";

type OldWorktree = Pick<WorktreeSpec, "base" | "state"> & { again: CommandSpec[]; command?: CommandSpec };

type OldCheckout = Pick<CheckoutState, "state" | "kept" | "fault"> & { unkept: string[]; madeUnkept?: boolean };

interface OldOutput extends Omit<CallOutput, "result"> {
  attempt: Attempt & { left?: OldCheckout };
  /** Version 1 sent an isolated call's commit, and its pack in base64. */
  changes?: { head: string; pack: string };
}

export function upgradeCall(call: RemoteCall): RemoteCall {
  if (!("request" in call)) return call;
  const { worktree: old, ...request } = call.request as AgentRequest & { worktree?: OldWorktree };
  if (!old) return call;
  const { agent, objects } = call;
  const { base, state, again, command } = old;
  const rebuildCommands = again.map((one) => ({ ...one, found: state }));
  const work = command ? { commandRequest: { ...request, command } } : { request };
  return { ...work, agent, objects, worktree: { base, state, rebuildCommands } };
}

/** `git` is that of the run's store, into which a pack of version 1 is read. */
export async function upgradeOutput(output: CallOutput | OldOutput, call: RemoteCall, git?: Git): Promise<CallOutput> {
  if ("result" in output) return output;
  const {
    attempt: { left, ...attempt },
    changes,
    ...rest
  } = output;
  const result = "commandRequest" in call && !attempt.failure ? JSON.parse(attempt.text) : attempt;
  if (changes && git) {
    await git.run(["index-pack", "--stdin"], Buffer.from(changes.pack, "base64"));
    const state = { commit: changes.head, tree: await git.treeOf(changes.head) };
    return { ...rest, result, checkout: { state, kept: {}, tooLarge: [] } };
  }
  return { ...rest, result, checkout: left && { ...left, tooLarge: left.unkept, hasLostOutput: left.madeUnkept } };
}
