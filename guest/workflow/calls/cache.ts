// Lets a read-only call take its answer from an earlier run.

import * as z from "zod";
import { inputsMatcher, namesText } from "../../code/index.js";
import { canonicalJson, messageOf, parseDuration, sha256 } from "../../support/index.js";
import type { PreparedCall } from "../call.js";
import type { RunContext } from "../context.js";
import type { CachedAnswer } from "../memory/entries.js";
import { UNSEEN_INPUTS } from "../resume/timeline.js";
import type { CodeRecord } from "../snapshots/code-record.js";
import { listingOf } from "../snapshots/inputs.js";

const MAX_NAMED_FILES = 1000;

type Files = Pick<CachedAnswer, "files" | "each">;

/** How old an answer may be. It decodes to milliseconds. */
export const cacheAge = z
  .string()
  .transform(parseDuration)
  .pipe(z.number().positive())
  .describe('an age such as "12h" or "30d"');

/** Resolves to nothing where the files cannot be told. */
async function inputFiles(given: string[] | undefined, code: CodeRecord): Promise<Files | undefined> {
  await code.refresh();
  if (!code.isTracked || code.failure) return undefined;
  const all = await listingOf(code.workspace, String(code.snapshots.at(-1)?.tree));
  const { inputs, unseen } = given ? await code.observe(given) : { inputs: ["."], unseen: undefined };
  const isInput = inputsMatcher(inputs);
  const files = all.files.filter(([path]) => isInput(path));
  if (unseen) files.push([UNSEEN_INPUTS, unseen]);
  const each =
    files.length <= MAX_NAMED_FILES
      ? Object.fromEntries(files.map(([path, version]) => [path, sha256(version).slice(0, 8)]))
      : undefined;
  return { files: sha256(JSON.stringify(files)), each };
}

function whyMissed(answers: CachedAnswer[], { files, each }: Files): string {
  const [latest] = answers;
  if (!latest) return "no earlier run has answered this";
  if (answers.some((one) => one.files === files)) return "its answer has expired";
  const paths =
    each && latest.each
      ? Object.keys({ ...latest.each, ...each }).filter((path) => each[path] !== latest.each?.[path])
      : [];
  return `files changed${paths.length > 0 ? `: ${namesText(paths)}` : ""}`;
}

export function cached(
  call: PreparedCall,
  ageMs: number,
  { code, memory, header, options, resume, warn }: RunContext,
): PreparedCall {
  if (options.mock) return call;
  const run: PreparedCall["run"] = async (context) => {
    const {
      identity,
      description: { key, label },
    } = context;
    const found = await inputFiles(call.inputs, code);
    if (!found) {
      context.missed(code.failure ? "the workspace's snapshot failed" : "the workspace has no snapshots");
      return call.run(context);
    }
    // Identical calls in one scope are a vote, and each has an answer of its own.
    const name = sha256(canonicalJson([identity.content, identity.occurrence, call.inputs, code.workspace.prefix]));
    const answers = await memory.store.answers(name);
    if (Object.keys(found.each ?? { some: "" }).length === 0 && call.inputs?.length)
      warn(`the inputs of "${label}" match no file, so no change will end its cached answer`);
    const isForced =
      options.cache === false || resume?.reuse === "none" || [resume?.rerun, resume?.redo].flat().includes(key);
    const hit = !isForced && answers.find(({ files, at }) => files === found.files && Date.now() - at <= ageMs);
    if (hit) {
      context.workplace.touch("read");
      return { value: hit.value, usage: hit.usage, details: { cachedFrom: hit.runId } };
    }
    if (!isForced) context.missed(whyMissed(answers, found));
    const reply = await call.run(context);
    if (reply.error !== undefined) return reply;
    code.expire();
    const at = Date.now();
    // An answer to files that changed under it is about neither state.
    if ((await inputFiles(call.inputs, code))?.files === found.files)
      await memory.store
        .keepAnswer(name, {
          ...found,
          value: reply.value ?? null,
          usage: context.usage(),
          runId: header.runId,
          at,
          expires: at + ageMs,
        })
        .catch((error) => warn(`an answer could not be cached: ${messageOf(error)}`));
    return reply;
  };
  return { ...call, run };
}
