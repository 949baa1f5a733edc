// What a run's journal alone tells of its changes.

import { type CallState, changedWorkspace, isInWorkspace, type RunState } from "../../../guest/journal/index.js";
import { oneLine } from "../../../guest/support/index.js";
import type { ChangeSummary, Check } from "./board.js";

/** A worktree's change that the script read, that of an isolated agent, or a call's edits to the workspace. */
export function hasChange({ description, result }: CallState): boolean {
  if (description.kind === "change") return Boolean(result?.value) && description.promptPreview !== "no change";
  if (changedWorkspace(result?.effect)) return true;
  return Boolean(result?.saved?.changes && result.saved.worktree?.endsWith(`-a${result.origin.index}`));
}

/** The files as a call left them: a commit, or in the workspace the number of a snapshot. */
export function filesOf({ description, result }: CallState): string | number | undefined {
  if (description.commit || !result) return description.commit;
  const { effect, saved } = result;
  if (isInWorkspace(effect)) return effect.to;
  return saved?.changes?.head ?? (effect.kind === "worktree" ? effect.base : undefined);
}

export const checkOf = ({ index, description, result }: CallState): Check => ({
  index,
  label: oneLine(description.label),
  exitCode: result?.details?.exitCode,
});

function stateOf(publishing: CallState | undefined): string {
  if (!publishing) return "not published";
  const { status, result } = publishing;
  if (result?.error) return result.error.code === "declined" ? "declined" : "could not be published";
  if (result) return result.details?.published ? "published" : "not published";
  return status === "waiting"
    ? "waiting for approval"
    : ["queued", "running"].includes(status)
      ? "being published"
      : "not published";
}

/** Returns what sums up the change that a call made, read or publishes. */
export function changeSummaries({ calls }: RunState): (call: CallState) => ChangeSummary {
  const commands = new Map<unknown, CallState[]>();
  const publishings = new Map<unknown, CallState>();
  for (const call of calls) {
    const files = ["shell", "publish"].includes(call.description.kind) ? filesOf(call) : undefined;
    if (files === undefined) continue;
    if (call.description.kind === "publish") publishings.set(files, call);
    else if (!commands.get(files)?.push(call)) commands.set(files, [call]);
  }
  return (call) => {
    const publishing = publishings.get(filesOf(call));
    const title = publishing?.description.promptPreview.split("\n")[0] ?? call.description.label;
    return {
      title: oneLine(title),
      state: stateOf(publishing),
      checks: commands.get(filesOf(call))?.map(checkOf) ?? [],
    };
  };
}
