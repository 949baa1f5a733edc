// What is remembered between runs, and the rules that the daemon and the host share.

import * as z from "zod";
import { callTrace } from "../../journal/events.js";
import { ID, usageSchema } from "../../journal/index.js";
import { isTooDeep, type Json, MB, sha256 } from "../../support/index.js";

export const MAX_STATE_BYTES = 4 * MB;
/** Answers of one call to different files, as on several branches. */
const KEPT_ANSWERS = 4;

/** A key's value as JSON text, the chain of runs that wrote it, and what that chain found there. */
export interface StateEntry {
  value?: string;
  writer?: string;
  before?: string;
}

const key = z.string().min(1).max(1000);
const jsonText = z
  .string()
  .max(MAX_STATE_BYTES)
  .refine((text) => {
    try {
      return !isTooDeep(JSON.parse(text));
    } catch {
      return false;
    }
  }, "is not JSON");

export const stateRead = z.object({ chain: z.string().max(200), key });
export const stateCommit = z.object({
  chain: z.string().max(200),
  /** Each key comes with the hash of what was read. */
  reads: z.array(z.tuple([key, z.string()])).max(100_000),
  /** No value deletes the key. */
  writes: z.array(z.tuple([key, jsonText.nullable()])).max(100_000),
});
export type StateCommit = z.output<typeof stateCommit>;

/** A resume of a run that has committed reads what that run read, and not its own writes. */
export const valueFor = (chain: string, { value, writer, before }: StateEntry = {}): string | undefined =>
  writer === chain ? before : value;

/** Returns the keys that have changed since they were read, or else the entries to write. */
export function commitOf(
  { chain, reads, writes }: StateCommit,
  entryOf: (key: string) => StateEntry | undefined,
): { changed: string[]; entries: [string, StateEntry][] } {
  const changed = reads
    .filter(([name, hash]) => sha256(valueFor(chain, entryOf(name)) ?? "") !== hash)
    .map(([name]) => name);
  const entry = (name: string, value: string | null): StateEntry => ({
    value: value ?? undefined,
    writer: chain,
    before: valueFor(chain, entryOf(name)),
  });
  return { changed, entries: changed.length > 0 ? [] : writes.map(([name, value]) => [name, entry(name, value)]) };
}

export const cachedAnswer = z.object({
  /** A hash of all its input files. */
  files: z.string().max(64),
  /** A short hash of each, where there are few enough, to say which have changed. */
  each: z.record(z.string(), z.string()).optional(),
  value: z.custom<Json>(),
  trace: callTrace.optional(),
  usage: usageSchema.optional(),
  runId: z.string().regex(ID),
  at: z.number(),
  expires: z.number(),
});
export type CachedAnswer = z.output<typeof cachedAnswer>;

/** Returns a call's answers, newest first, with a new one among them. */
export const withAnswer = (answers: CachedAnswer[], answer: CachedAnswer): CachedAnswer[] =>
  [answer, ...answers.filter(({ files }) => files !== answer.files)].slice(0, KEPT_ANSWERS);

/** Where a run's memory is kept. */
export interface MemoryStore {
  read(chain: string, key: string): Promise<string | undefined>;
  /** Resolves to the keys that have changed since they were read. If there are any, nothing is written. */
  commit(commit: StateCommit): Promise<string[]>;
  answers(call: string): Promise<CachedAnswer[]>;
  keepAnswer(call: string, answer: CachedAnswer): Promise<void>;
  /** Waits until no other call has claimed the answer, and resolves to what gives the claim up. It ends with its process. */
  claim(call: string, signal: AbortSignal): Promise<() => void>;
}
