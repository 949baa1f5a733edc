import { MessageChannel, type MessagePort, Worker } from "node:worker_threads";
import type { Source } from "../../../guest/isolate/index.js";
import type { Json } from "../../../guest/support/index.js";
import { messageOf, UserError } from "../../../guest/support/index.js";
import type { Evaluation } from "./evaluate.js";
import type { Action, Answer, Entry } from "./prelude.js";
import type { ClockReads } from "./script-clock.js";

export interface WorkerInput {
  source: Source;
  entry?: Entry;
  answers: MessagePort;
  /** Set to 1 when an answer is waiting on `answers`. */
  answered: Int32Array;
  firstClock: ClockReads;
}

export interface WorkerReply {
  answer: Answer;
  nextClock: ClockReads;
}

export type WorkerMessage = { action: Action } | { done: Evaluation } | { error: string };

export interface ScriptJob {
  entry: Entry;
  signal: AbortSignal;
  /** What the clock is to read on the way to the next call. */
  nextClock(): ClockReads;
  act(action: Action): Promise<Json | undefined>;
}

/** Runs an agent's scheduler script in a thread of its own. Without a job, it only collects the triggers. */
export async function runScriptThread(agent: string, text: string, job?: ScriptJob): Promise<Evaluation> {
  job?.signal.throwIfAborted();
  const { port1, port2: answers } = new MessageChannel();
  const answered = new Int32Array(new SharedArrayBuffer(4));
  const workerData: WorkerInput = {
    source: { file: `${agent}'s script`, text },
    entry: job?.entry,
    answers,
    answered,
    firstClock: job?.nextClock() ?? [],
  };
  const worker = new Worker(new URL("./script-worker.js", import.meta.url), { workerData, transferList: [answers] });
  let acting: Promise<void> | undefined;

  const answer = async (action: Action): Promise<void> => {
    let reply: Answer;
    try {
      reply = { value: await job?.act(action) };
    } catch (error) {
      reply = { error: messageOf(error) };
    }
    port1.postMessage({ answer: reply, nextClock: job?.nextClock() ?? [] } satisfies WorkerReply);
    Atomics.store(answered, 0, 1);
    Atomics.notify(answered, 0);
  };

  try {
    return await new Promise<Evaluation>((resolve, reject) => {
      job?.signal.addEventListener("abort", () => reject(job.signal.reason));
      worker.on("error", reject).on("message", (message: WorkerMessage) => {
        if ("action" in message) acting = job?.signal.aborted ? acting : answer(message.action);
        else if ("done" in message) resolve(message.done);
        else reject(new UserError(message.error));
      });
    });
  } finally {
    void worker.terminate();
    await acting; // A job that is stopped has not ended until its command has.
    port1.close();
  }
}
