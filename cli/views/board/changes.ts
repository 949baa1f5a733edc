import { describeChange } from "../../../guest/code/index.js";
import {
  type CallState,
  changedWorkspace,
  isInWorkspace,
  loadValue,
  type RunState,
  secretsFor,
} from "../../../guest/journal/index.js";
import { isObject, type JsonObject, oneLine, UserError, visible } from "../../../guest/support/index.js";
import { changeOfCall, withRunCode } from "../../runs/changes.js";
import type { RunLocation } from "../../runs/locations.js";
import type { ChangeDetail } from "./board.js";
import { resultOf } from "./call-detail.js";

const OUTPUT_LENGTH = 50_000;

/** A worktree's change that the script read, that of an isolated agent, or a call's edits to the workspace. */
export function hasChange({ description, result }: CallState): boolean {
  if (description.kind === "change") return Boolean(result?.value) && description.promptPreview !== "no change";
  if (changedWorkspace(result?.effect)) return true;
  return Boolean(result?.saved?.changes && result.saved.worktree?.endsWith(`-a${result.origin.index}`));
}

function objectOf(runDir: string, { result }: CallState): JsonObject {
  const value = result?.value && loadValue(runDir, result.value);
  return isObject(value) ? value : {};
}

async function readChange(location: RunLocation, run: RunState, call: CallState): Promise<JsonObject> {
  if (call.description.kind === "change") return objectOf(location.dir, call);
  return withRunCode(location, run, async (code) => {
    const span = await changeOfCall(code, run, call);
    return span
      ? describeChange(code.git, span.base, span.commit, call.result?.saved?.changes?.branch ?? "In the workspace")
      : {};
  });
}

/** A call's change, with the commands that ended on just its files, and where it was published. */
export async function changeOf(location: RunLocation, run: RunState, index: number): Promise<ChangeDetail> {
  const [{ dir: runDir }, { calls }] = [location, run];
  const call = calls[index - 1];
  if (!call) throw new UserError(`the run has no call ${index}`);
  const { branch, commit, diff } = await readChange(location, run, call);
  const secrets = secretsFor(runDir, run, `${branch}\n${diff}`);
  if (!commit) throw new UserError("No content is kept of what it changed.");
  const own = call.result?.effect;
  const ranOnIt = ({ result }: CallState): boolean => {
    if (!result) return false;
    const { effect, saved } = result;
    if (changedWorkspace(own)) return isInWorkspace(effect) && effect.to === own.to;
    return effect.kind === "worktree" && (saved?.changes?.head ?? effect.base) === commit;
  };
  const ofKind = (kind: string): CallState[] => calls.filter(({ description }) => description.kind === kind);
  const publishing = ofKind("publish").findLast(
    (one) => (one.result?.details?.published ?? objectOf(runDir, one).commit) === commit,
  );
  const published = publishing && objectOf(runDir, publishing);
  return {
    branch: oneLine(secrets.mask(String(published?.branch ?? branch))),
    diff: visible(secrets.mask(String(diff))),
    commands: ofKind("shell")
      .filter(ranOnIt)
      .map((one) => {
        const { result = "", exitCode } = resultOf(runDir, one, OUTPUT_LENGTH);
        return { index: one.index, label: oneLine(one.description.label), output: result, exitCode };
      }),
    url: /^https?:\/\/\S+$/.exec(String(published?.url))?.[0],
  };
}
