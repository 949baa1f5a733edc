import { type CallState, loadValue, type RunState } from "../../../guest/journal/index.js";
import { isObject, type JsonObject, oneLine, visible } from "../../../guest/support/index.js";
import type { ChangeDetail } from "./board.js";
import { resultOf } from "./call-detail.js";

const OUTPUT_LENGTH = 50_000;

/** A worktree's change that the script read, or that of an isolated agent. */
export function hasChange({ index, description, result }: CallState): boolean {
  if (description.kind === "change") return Boolean(result?.value) && description.promptPreview !== "no change";
  return Boolean(result?.changes && result.worktree?.endsWith(`-a${result.origin.index ?? index}`));
}

function objectOf(runDir: string, { result }: CallState): JsonObject {
  const value = result?.value && loadValue(runDir, result.value);
  return isObject(value) ? value : {};
}

/** A call's change, with the commands that ended on just its files, and where it was published. */
export function changeOf(runDir: string, { calls }: RunState, call: CallState): ChangeDetail | undefined {
  if (!hasChange(call)) return undefined;
  const made = call.result?.changes;
  const {
    branch = made?.branch,
    commit = made?.head,
    diff = made?.status,
  } = call.description.kind === "change" ? objectOf(runDir, call) : {};
  if (!commit) return undefined;
  const ofKind = (kind: string): CallState[] => calls.filter(({ description }) => description.kind === kind);
  const published = ofKind("publish")
    .map((one) => objectOf(runDir, one))
    .findLast((one) => one.commit === commit);
  return {
    branch: oneLine(String(published?.branch ?? branch)),
    diff: visible(String(diff)),
    commands: ofKind("shell")
      .filter(({ result }) => (result?.changes?.head ?? result?.base) === commit)
      .map((one) => {
        const { result = "", exitCode } = resultOf(runDir, one, OUTPUT_LENGTH);
        return { index: one.index, label: oneLine(one.description.label), output: result, exitCode };
      }),
    url: /^https?:\/\/\S+$/.exec(String(published?.url))?.[0],
  };
}
