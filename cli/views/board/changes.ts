import { patchOf } from "../../../guest/code/index.js";
import {
  type CallState,
  changedWorkspace,
  loadValue,
  type RunState,
  secretsFor,
} from "../../../guest/journal/index.js";
import {
  filesOfPatch,
  isObject,
  type JsonObject,
  MB,
  oneLine,
  UserError,
  visible,
} from "../../../guest/support/index.js";
import { changeOfCall, withRunCode } from "../../runs/changes.js";
import type { RunLocation } from "../../runs/locations.js";
import type { ChangeDetail } from "./board.js";
import { resultOf } from "./call-detail.js";
import { checkOf, filesOf } from "./change-summary.js";

const OUTPUT_LENGTH = 50_000;
const DIFF_LENGTH = 2 * MB;

function objectOf(runDir: string, { result }: CallState): JsonObject {
  const value = result?.value && loadValue(runDir, result.value);
  return isObject(value) ? value : {};
}

async function readChange(location: RunLocation, run: RunState, call: CallState): Promise<JsonObject> {
  const own = call.description.kind === "change" ? objectOf(location.dir, call) : undefined;
  return withRunCode(location, run, async (code): Promise<JsonObject> => {
    const span = own ? { base: String(own.base), commit: String(own.commit) } : await changeOfCall(code, run, call);
    if (!span || ![span.base, span.commit].every((name) => /^[0-9a-f]+$/.test(name))) return {};
    // The script's own diff says where it was cut, and is all there is once the repository is gone.
    const diff = await patchOf(code.git, span.base, span.commit).catch((error) => own?.diff ?? Promise.reject(error));
    const branch = own?.branch ?? call.result?.saved?.changes?.branch ?? "In the workspace";
    return { branch, commit: span.commit, diff: String(diff) };
  });
}

/** Every file keeps its header. Where there is no room for all, the largest lose their lines. */
function fitted(patch: string, runId: string): string {
  if (patch.length <= DIFF_LENGTH) return patch;
  const files = filesOfPatch(patch);
  let room = DIFF_LENGTH;
  for (const file of files.toSorted((a, b) => a.text.length - b.text.length)) {
    room -= file.text.length;
    const hunks = file.text.indexOf("\n@@ ");
    if (room >= 0 || hunks < 0) continue;
    const count = file.text.slice(hunks).split("\n").length - 2;
    file.text = `${file.text.slice(0, hunks)}\nLeft out: ${count} lines, too many to show\nSee: agent-compose workflow diff ${runId}\n`;
  }
  return files.map(({ text }) => text).join("");
}

/** A call's change, with the commands that ended on just its files, and where it was published. */
export async function changeOf(location: RunLocation, run: RunState, index: number): Promise<ChangeDetail> {
  const [{ dir: runDir }, { calls }] = [location, run];
  const call = calls[index - 1];
  if (!call) throw new UserError(`the run has no call ${index}`);
  const { branch, commit, diff } = await readChange(location, run, call);
  const secrets = secretsFor(runDir, run, `${branch}\n${diff}`);
  if (!commit) throw new UserError("No content is kept of what it changed.");
  const files = changedWorkspace(call.result?.effect) ? filesOf(call) : commit;
  const ofKind = (kind: string): CallState[] => calls.filter(({ description }) => description.kind === kind);
  const publishing = ofKind("publish").findLast(
    (one) => (one.result?.details?.published ?? objectOf(runDir, one).commit) === commit,
  );
  const published = publishing && objectOf(runDir, publishing);
  return {
    branch: oneLine(secrets.mask(String(published?.branch ?? branch))),
    diff: visible(fitted(secrets.mask(String(diff)), location.runId)),
    commands: ofKind("shell")
      .filter((one) => filesOf(one) === files)
      .map((one) => {
        const { result = "", exitCode } = resultOf(runDir, one, OUTPUT_LENGTH);
        return { ...checkOf(one), output: result, exitCode };
      }),
    url: /^https?:\/\/\S+$/.exec(String(published?.url))?.[0],
  };
}
