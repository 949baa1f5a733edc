import { setImmediate as nextTurn } from "node:timers/promises";
import type { JournalEvent } from "../../guest/journal/index.js";
import { hasEnded, JournalReader } from "../../guest/journal/index.js";
import { messageOf } from "../../guest/support/index.js";
import type { JobRow } from "../store/jobs.js";
import type { OutputPiece } from "../store/output.js";
import type { Store } from "../store/store.js";
import type { Home } from "../support/home.js";
import type { Jobs } from "./jobs.js";

export type JobProgress =
  | ({ type: "output"; id: number } & OutputPiece)
  | { type: "log"; id: number; logType: string; level: string; message?: string; sandboxId?: string }
  | { type: "event"; runId: string; event: JournalEvent }
  | { type: "unreadable"; runId: string; message: string };

// A journal is written in another mount namespace, or another machine's kernel, from where no change is announced.
const POLL_MS = 100;

/** Yields a job's log, the events of its runs and, given the id to start after, its transcript, until the job has ended. */
export async function* followJob(
  { home, store, jobs }: { home: Home; store: Store; jobs: Jobs },
  job: JobRow,
  signal: AbortSignal,
  outputAfter?: number,
): AsyncGenerator<JobProgress> {
  const readers = new Map<string, JournalReader | undefined>();
  let [lastLogId, lastOutputId] = [0, outputAfter];
  for (let ended = false; !ended && !signal.aborted; ) {
    ended = store.jobs.get(job.id)?.completed_at !== null;
    const news: JobProgress[] = [];
    for (const { id, type, level, message, sandbox_id } of store.jobs.logsAfter(job.id, lastLogId)) {
      lastLogId = id;
      news.push({
        type: "log",
        id,
        logType: type,
        level,
        message: message ?? undefined,
        sandboxId: sandbox_id ?? undefined,
      });
    }
    let isBehind = false;
    for (const { run_id: runId } of store.jobs.runs(job.id)) {
      if (isBehind) break;
      if (!readers.has(runId)) readers.set(runId, new JournalReader(home.runDirOf(job, runId)));
      try {
        const take = (event: JournalEvent): void => {
          news.push({ type: "event", runId, event });
        };
        // It is read a slice at a time, since the daemon has one thread and a journal can be long.
        const reader = readers.get(runId);
        isBehind = reader?.readSlice(take) === true;
        if (reader && !isBehind && hasEnded(reader.run)) readers.set(runId, undefined);
      } catch (error) {
        readers.set(runId, undefined);
        news.push({ type: "unreadable", runId, message: messageOf(error) });
      }
    }
    ended &&= !isBehind;
    const more = isBehind ? undefined : ended || newsOrPoll(jobs, job.id);
    yield* news;
    for (const piece of lastOutputId === undefined ? [] : store.output.after(job.id, lastOutputId)) {
      lastOutputId = piece.id;
      yield { type: "output", ...piece };
    }
    await (more ?? nextTurn());
  }
}

function newsOrPoll({ news }: Jobs, jobId: string): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      clearTimeout(timer);
      news.off(jobId, done);
      resolve();
    };
    const timer = setTimeout(done, POLL_MS);
    news.on(jobId, done);
  });
}
