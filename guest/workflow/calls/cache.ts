// Lets a read-only call take its answer from an earlier run.

import { filesOfTree, inputsMatcher, type Listings, namesText } from "../../code/index.js";
import { canonicalJson, MINUTE, messageOf, sha256 } from "../../support/index.js";
import type { PreparedCall } from "../call.js";
import type { RunContext } from "../context.js";
import type { CachedAnswer } from "../memory/entries.js";
import { fromWorkspace } from "../resume/timeline.js";
import type { CodeRecord } from "../snapshots/code-record.js";
import type { Watched } from "../snapshots/watched.js";
import type { CallOptions } from "./options.js";

const UNITS: Record<string, number> = { m: MINUTE, h: 60 * MINUTE, d: 24 * 60 * MINUTE, w: 7 * 24 * 60 * MINUTE };
const AGE = /^\s*([1-9]\d{0,3})\s*([mhdw])\s*$/i;
const MAX_NAMED_FILES = 1000;

type Files = Pick<CachedAnswer, "files" | "each">;

/** How old an answer may be, in milliseconds. */
export function cacheAge(given: CallOptions): number | undefined {
  const text = given.read<string>(
    "cache",
    'an age such as "12h" or "30d"',
    (value) => typeof value === "string" && AGE.test(value),
  );
  const [, count, unit = ""] = AGE.exec(text ?? "") ?? [];
  return count ? Number(count) * Number(UNITS[unit.toLowerCase()]) : undefined;
}

const listings = new WeakMap<Watched, { tree: string; files: Promise<[string, string][]> }>();

/** Each file that counts, by its path from the workspace. */
async function listingOf(watched: Watched, tree: string): Promise<[path: string, version: string][]> {
  const { snapshots, tracker, prefix, leftOut } = watched;
  const read = async (): Promise<[string, string][]> => {
    const all = snapshots ? await filesOfTree(snapshots.git, tree) : (tracker as Listings).read(tree);
    return [...all].flatMap(
      ([path, version]) =>
        fromWorkspace([path], { prefix, isLeftOut: leftOut.has })?.map((one): [string, string] => [one, version]) ?? [],
    );
  };
  if (listings.get(watched)?.tree !== tree) listings.set(watched, { tree, files: read() });
  return (listings.get(watched) as { files: Promise<[string, string][]> }).files;
}

async function inputFiles({ inputs, basis }: PreparedCall, code: CodeRecord): Promise<Files> {
  await code.refresh();
  const all = await listingOf(
    code.watched,
    (typeof basis === "object" && basis.head) || String(code.snapshots.at(-1)?.tree),
  );
  const isInput = inputs ? inputsMatcher(inputs) : () => true;
  const files = all.filter(([path]) => isInput(path));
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
  { code, memory, header, options, isAfresh, warn }: RunContext,
): PreparedCall {
  if (options.mock) return call;
  const run: PreparedCall["run"] = async (context) => {
    const { facts, identity } = context;
    if (!code.isTracked) {
      context.missed("the workspace has no snapshots");
      return call.run(context);
    }
    // Identical calls in one scope are a vote, and each has an answer of its own.
    const name = sha256(canonicalJson([identity.content, identity.occurrence, call.inputs, code.watched.prefix]));
    const [found, answers] = [await inputFiles(call, code), await memory.keeper.answers(name)];
    if (Object.keys(found.each ?? { some: "" }).length === 0 && call.inputs?.length)
      warn(`the inputs of "${context.description.label}" match no file, so no change will end its cached answer`);
    const isForced = isAfresh(context.description.key);
    const hit = !isForced && answers.find(({ files, at }) => files === found.files && Date.now() - at <= ageMs);
    if (hit) {
      Object.assign(facts, {
        looked: true,
        cachedFrom: hit.runId,
        usage: hit.usage,
        base: typeof call.basis === "object" ? call.basis.head : undefined,
      });
      return hit.value;
    }
    if (!isForced) context.missed(whyMissed(answers, found));
    const value = await call.run(context);
    code.age();
    const at = Date.now();
    // An answer to files that changed under it is about neither state.
    if ((await inputFiles(call, code)).files === found.files)
      await memory.keeper
        .keepAnswer(name, { ...found, value, usage: context.usage(), runId: header.runId, at, expires: at + ageMs })
        .catch((error) => warn(`an answer could not be cached: ${messageOf(error)}`));
    return value;
  };
  return { ...call, run };
}
