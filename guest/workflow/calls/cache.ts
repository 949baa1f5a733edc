// Lets a read-only call take its answer from an earlier run.

import * as z from "zod";
import { namesText } from "../../code/index.js";
import { canonicalJson, isBuiltIn, messageOf, parseDuration, sha256 } from "../../support/index.js";
import type { CallContext, PreparedCall, Reply } from "../call.js";
import type { RunContext } from "../context.js";
import type { CachedAnswer } from "../memory/entries.js";
import { UNSEEN_INPUTS } from "../resume/timeline.js";
import type { CodeRecord } from "../snapshots/code-record.js";
import { filesAmong, type Listing, listingOf } from "../snapshots/inputs.js";
import type { Recheck } from "./recheck.js";

const MAX_NAMED_FILES = 1000;

type Files = Pick<CachedAnswer, "files" | "each">;

/** How old an answer may be. It decodes to milliseconds. */
export const cacheAge = z
  .string()
  .transform(parseDuration)
  .pipe(z.number().positive())
  .describe('an age such as "12h" or "30d"');

/** Many calls name the same inputs, or none, and a large workspace takes long to hash. */
const knownFiles = new WeakMap<Listing, Map<string, Files>>();

/** Resolves to nothing where the files cannot be told. */
async function inputFiles(given: string[] | undefined, code: CodeRecord): Promise<Files | undefined> {
  await code.refresh();
  if (!code.isTracked || code.failure) return undefined;
  const listing = await listingOf(code.workspace, String(code.snapshots.at(-1)?.tree));
  const { inputs, unseen } = given ? await code.observe(given) : { inputs: undefined, unseen: undefined };
  const [known, key] = [knownFiles.get(listing) ?? new Map<string, Files>(), JSON.stringify([inputs, unseen])];
  const files =
    known.get(key) ?? hashed([...filesAmong(listing, inputs), ...(unseen ? [[UNSEEN_INPUTS, unseen]] : [])]);
  knownFiles.set(listing, known.set(key, files));
  return files;
}

function hashed(files: string[][]): Files {
  const each =
    files.length <= MAX_NAMED_FILES
      ? Object.fromEntries(files.map(([path, version = ""]) => [path, sha256(version).slice(0, 8)]))
      : undefined;
  return { files: sha256(JSON.stringify(files)), each };
}

/** `young` are the answers that have not expired. */
function whyMissed(answers: CachedAnswer[], young: CachedAnswer[], { files, each }: Files): string {
  const [latest] = answers;
  if (!latest) return "no earlier run has answered this";
  if (young.length === 0 || answers.some((one) => one.files === files)) return "its answer has expired";
  const paths =
    each && latest.each
      ? Object.keys({ ...latest.each, ...each }).filter((path) => each[path] !== latest.each?.[path])
      : [];
  return `files changed${paths.length > 0 ? `: ${namesText(paths)}` : ""}`;
}

/** Another run has got the answer while this call waited for its turn. */
class AnsweredMeanwhile extends Error {}

/** The runs that have been told of a call with no trace. */
const warned = new WeakSet<RunContext["header"]>();

/** Lets a call be answered from the cache. `recheck` resolves to nothing where a trace no longer holds. */
export function cached(call: PreparedCall, recheck: Recheck, ageMs: number, run: RunContext): PreparedCall {
  if (run.options.mock) return call;
  // Identical calls are a vote, and each has an answer of its own.
  const content = sha256(canonicalJson([call.prompt, call.content, call.inputs]));
  const vote = run.voteCounts.get(content) ?? 0;
  run.voteCounts.set(content, vote + 1);
  return {
    ...call,
    isCached: true,
    run: (context) => {
      const name = sha256(canonicalJson([context.identity.content, vote, call.inputs, run.code.workspace.prefix]));
      return new CachedCall(call, recheck, { name, ageMs }, context, run).answer();
    },
  };
}

class CachedCall {
  /** Gives up the right to be the one call that pays for this answer. */
  private unclaim?: () => void;

  constructor(
    private readonly call: PreparedCall,
    private readonly recheck: Recheck,
    private readonly entry: { name: string; ageMs: number },
    private readonly context: CallContext,
    private readonly run: RunContext,
  ) {}

  async answer(): Promise<Reply> {
    const [{ call, context }, { code, memory, options, resume, warn }] = [this, this.run];
    const { key, label } = context.description;
    const found = await inputFiles(call.inputs, code);
    if (!found) {
      context.missed(
        `not cached: ${code.failure ? "the workspace's snapshot failed" : "the workspace has no snapshots"}`,
      );
      return call.run(context);
    }
    if (Object.keys(found.each ?? { some: "" }).length === 0 && call.inputs?.length)
      warn(`the inputs of "${label}" match no file`);
    if (options.cache === false || resume?.reuse === "none" || [resume?.rerun, resume?.redo].flat().includes(key))
      return this.keep(await call.run(context), found);

    const answers = await memory.store.answers(this.entry.name);
    const reused = await this.reuse(answers, found);
    if (reused) return reused;
    const reply = await call
      .run(this.claiming(answers[0]))
      .then((paid) => this.keep(paid, found))
      .finally(() => this.release());
    return reply.error instanceof AnsweredMeanwhile ? this.answer() : reply;
  }

  private async reuse(answers: CachedAnswer[], found: Files): Promise<Reply | undefined> {
    const { call, context } = this;
    const young = answers.filter(({ at }) => Date.now() - at <= this.entry.ageMs);
    const ofTheseFiles = young.find(({ files }) => files === found.files);
    // Where the script names no inputs, a trace says for itself which files matter.
    const ofOthers = call.inputs ? undefined : young.find(({ trace }) => trace);
    const candidates = [...new Set([ofTheseFiles, ofOthers])].filter((one) => one !== undefined);
    if (candidates.length === 0) context.missed(`not cached: ${whyMissed(answers, young, found)}`);
    for (const { trace, value, usage, runId } of candidates) {
      const reply = trace ? await this.recheck(trace, context) : { value };
      if (!reply) continue;
      context.workplace.touch("read");
      return { value: reply.value, usage, details: { ...reply.details, cachedFrom: runId } };
    }
    return undefined;
  }

  /**
   * Of two runs that want the same answer at once, the second waits for the first. It claims the answer only for the time
   * of an attempt, so that a run which is parked holds up no other. `latest` is the newest answer that it knows of.
   */
  private claiming(latest: CachedAnswer | undefined): CallContext {
    const [{ context }, { name }, { store }] = [this, this.entry, this.run.memory];
    const whenAdmitted = async (): Promise<void> => {
      this.unclaim = await store.claim(name, context.signal);
      if ((await store.answers(name))[0]?.at !== latest?.at) throw new AnsweredMeanwhile();
    };
    return {
      ...context,
      begin: (turn) => context.begin({ ...turn, whenAdmitted }),
      retrying: (error, session) => {
        this.release();
        context.retrying(error, session);
      },
    };
  }

  private release(): void {
    this.unclaim?.();
    this.unclaim = undefined;
  }

  private async keep({ trace, whyNoTrace, ...reply }: Reply, found: Files): Promise<Reply> {
    if (reply.error !== undefined) return reply;
    const [{ inputs }, { name, ageMs }, { code, memory, header, warn }] = [this.call, this.entry, this.run];
    if (!trace && !inputs && !warned.has(header)) {
      warned.add(header);
      const remedy = isBuiltIn(header.file ?? "")
        ? "--arg reuse=by-file ties each to its own file"
        : "inputs narrow that";
      warn(`an answer has no trace, since ${whyNoTrace}. Any change to the workspace ends such an answer; ${remedy}`);
    }
    // An answer to files that changed under it is about neither state, unless its trace says what it saw.
    if (inputs || !trace) {
      code.expire();
      if ((await inputFiles(inputs, code))?.files !== found.files) return reply;
    }
    const at = Date.now();
    const answer = { value: reply.value ?? null, usage: this.context.usage(), runId: header.runId, trace };
    await memory.store
      .keepAnswer(name, { ...found, ...(trace && !inputs && { each: undefined }), ...answer, at, expires: at + ageMs })
      .catch((error) => warn(`an answer could not be cached: ${messageOf(error)}`));
    return reply;
  }
}
