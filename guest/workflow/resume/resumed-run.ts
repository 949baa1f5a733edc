import { existsSync } from "node:fs";
import { basename } from "node:path";
import { readCurrentRun } from "../../journal/control.js";
import { hasEnded, type RunState } from "../../journal/fold.js";
import { loadUnmasked, newestOfChain } from "../../journal/index.js";
import { findRunDir, runsDirOf } from "../../journal/location.js";
import { present } from "../../support/check-options.js";
import { UserError } from "../../support/errors.js";
import { didYouMean } from "../../support/suggest.js";
import { optionsOf } from "../options.js";
import type { ResumeRequest, RunRequest } from "../request.js";

export interface ResumedRun {
  dir: string;
  run: RunState;
}

/** Reads the newest run of the chain that `resume` names. `known` is that run, if the caller has read it already. */
export async function readResumed(resume: ResumeRequest, stateRoot: string, known?: ResumedRun): Promise<ResumedRun> {
  const runsDir = runsDirOf(stateRoot);
  const named = findRunDir(resume.runId, runsDir);
  if (!named) throw new UserError(`cannot resume ${resume.runId}: there is no such run in ${runsDir}`);
  const dir = newestOfChain(named);
  // Only a journal that has its last line cannot have changed since.
  const isFinal = known?.dir === dir && hasEnded(known.run) && known.run.status !== "interrupted";
  const run = isFinal ? known.run : await readCurrentRun(dir);
  const keys = new Set([...run.calls.map((call) => call.description.key), ...run.carried.map((record) => record.key)]);
  for (const key of [...(resume.rerun ?? []), ...(resume.redo ?? [])]) {
    if (!keys.has(key))
      throw new UserError(`${resume.runId} has no call with the key "${key}".${didYouMean(key, keys)}`);
  }
  return { dir, run };
}

export function refuseIfLive({ runId }: ResumeRequest, { dir, run }: ResumedRun): void {
  const it = basename(dir) === runId ? "it" : `${basename(dir)}, which goes on from it,`;
  if (!hasEnded(run))
    throw new UserError(`cannot resume ${runId}: ${it} is still ${run.status}. Stop it first, or let it finish`);
}

/** Adds the calls that the resumed run was told to run again, and did not get to finish before it was lost or stopped. */
export function withUnfinishedReruns(resume: ResumeRequest, { header, calls, status }: RunState): ResumeRequest {
  if (!header?.forced || status === "completed") return resume;
  const done = new Set(calls.filter(({ result }) => result?.value).map(({ description }) => description.key));
  const open = (keys: string[], given: string[] = []): string[] => [...given, ...keys.filter((key) => !done.has(key))];
  return { ...resume, rerun: open(header.forced.rerun, resume.rerun), redo: open(header.forced.redo, resume.redo) };
}

/** Fills in what a resume leaves unsaid. */
export function withInherited(request: RunRequest, { dir, run: { header } }: ResumedRun): RunRequest {
  if (request.args === undefined && header?.masked?.includes("args") && !header.args?.sealed) {
    throw new UserError(
      `the args of ${header.runId} held a secret, which was not stored: give the resume the same args`,
    );
  }
  const args = request.args === undefined && header?.args ? loadUnmasked(dir, header.args) : request.args;
  if (!request.resume?.inherit || !header) return { ...request, args };

  const file = request.file ?? header.file;
  const stored = (file && existsSync(file)) || !header.script ? undefined : String(loadUnmasked(dir, header.script));
  if (stored && !request.source && header.masked?.includes("script") && !header.script?.sealed) {
    throw new UserError(`the script of ${header.runId} held a secret, which was not stored, and its file is gone`);
  }
  return {
    ...request,
    args,
    file,
    source: request.source ?? stored,
    options: { ...optionsOf(header), refuseWrites: undefined, cache: undefined, ...present(request.options) },
  };
}
