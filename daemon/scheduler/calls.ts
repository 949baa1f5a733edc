import { messageOf } from "../../guest/support/errors.js";
import { sha256 } from "../../guest/support/hash.js";
import type { Json } from "../../guest/support/json.js";
import { MB } from "../../guest/support/text.js";
import type { Store } from "../store/store.js";
import type { Job } from "./job.js";
import type { Action, Answer } from "./script/prelude.js";
import type { ClockReads } from "./script/script-clock.js";

const MAX_CALLS = 100_000;
const MAX_ARGUMENT_BYTES = 256 * MB;

/** How far a call has come. It is stored before each step, so that a daemon that starts afresh finds the step again. */
export interface CallNote {
  command?: { id: string; sandboxId: string; boot: string };
  runId?: string;
  /** The run that `runId` resumes, when that is the daemon's doing. */
  resumeFrom?: string;
  /** How many of its runs in a row were lost without getting anywhere. */
  losses?: number;
}

/** A call that does its work outside the store, while it is in flight. */
export class Call {
  /** A retry of the job starts here, although the call has a result. */
  failed = false;
  readonly effects: (() => void)[] = [];
  readonly cleanUps: (() => Promise<unknown>)[] = [];

  constructor(
    readonly job: Job,
    readonly seq: number,
    public note: CallNote,
  ) {}

  save(note: CallNote): void {
    this.note = note;
    this.job.store.calls.saveNote(this.job.row.id, this.seq, JSON.stringify(note));
  }

  /** Writes to the store in one transaction with the call's answer, and so exactly once. */
  withAnswer(effect: () => void): void {
    this.effects.push(effect);
  }

  /** Runs once the answer is stored. Until then, what it removes may be needed again. */
  afterAnswer(cleanUp: () => Promise<unknown>): void {
    this.cleanUps.unshift(cleanUp);
  }
}

/** Records a job's calls. When the job is begun again after a crash, those with an answer return it at once. */
export class CallRecorder {
  private count = 0;
  private argumentBytes = 0;

  constructor(private readonly job: Job) {}

  /** What the script's clock read on its way to the next call, if it has been there before. */
  nextClock(): ClockReads {
    return JSON.parse(this.job.store.calls.clockOf(this.job.row.id, this.count + 1) ?? "[]");
  }

  /** A call that only reads or writes the store. It commits with its record. */
  atOnce(action: Action, perform: () => Json | undefined): Json | undefined {
    const { store, row } = this.job;
    const answer = store.db.transaction((): Answer => {
      const recorded = this.begin(action, false);
      if (recorded.answer) return recorded.answer;
      let fresh: Answer;
      try {
        fresh = { value: store.db.transaction(perform) };
      } catch (error) {
        fresh = { error: messageOf(error) };
      }
      store.calls.saveAnswer(row.id, this.count, JSON.stringify(fresh), "error" in fresh);
      return fresh;
    });
    return outcomeOf(answer);
  }

  /** After a crash, `perform` is called again with the call's last note, and must go on from there. */
  async lasting(action: Action, perform: (call: Call) => Promise<Json | undefined>): Promise<Json | undefined> {
    const { store, row } = this.job;
    const recorded = this.begin(action, true);
    if (recorded.answer) return outcomeOf(recorded.answer);
    const call = new Call(this.job, this.count, recorded.note);
    const answer = await perform(call).then(
      (value): Answer => ({ value }),
      (error): Answer => ({ error: messageOf(error) }),
    );
    store.db.durably(() => {
      for (const effect of call.effects) effect();
      store.calls.saveAnswer(row.id, call.seq, JSON.stringify(answer), call.failed || "error" in answer);
    });
    for (const cleanUp of call.cleanUps) await cleanUp();
    return outcomeOf(answer);
  }

  private begin({ name, args, clock = [] }: Action, lasting: boolean): { answer?: Answer; note: CallNote } {
    const { store, row } = this.job;
    this.job.signal.throwIfAborted();
    const asked = JSON.stringify([name, args]);
    this.argumentBytes += asked.length;
    if (++this.count > MAX_CALLS || this.argumentBytes > MAX_ARGUMENT_BYTES)
      this.job.fail(
        `the script made more than ${MAX_CALLS} calls, or passed them more than ${MAX_ARGUMENT_BYTES / MB} MB: is a loop endless?`,
      );
    const signature = sha256(asked);
    const recorded = store.calls.get(row.id, this.count);
    if (recorded && recorded.signature !== signature)
      this.job.fail(
        `the script took another path when it was replayed: call ${this.count}, scheduler.${name}(), is not the one that was recorded`,
      );
    if (recorded) return { answer: JSON.parse(recorded.answer ?? "null"), note: JSON.parse(recorded.note) };
    store.calls.begin({
      job_id: row.id,
      seq: this.count,
      signature,
      clock: JSON.stringify(clock),
      lasting: Number(lasting),
    });
    return { note: {} };
  }
}

function outcomeOf(answer: Answer): Json | undefined {
  if ("error" in answer) throw new Error(answer.error);
  return answer.value;
}

/** Readies a failed job's record for a retry: what came before the call that failed stands, and that call runs again. */
export function rewindCalls({ calls, jobs }: Store, jobId: string): void {
  const call = calls.toRetry(jobId);
  if (!call) return;
  const { runId, resumeFrom }: CallNote = JSON.parse(call.note);
  const began = jobs.runs(jobId).some((run) => run.run_id === runId);
  calls.dropAfter(jobId, call.seq);
  calls.saveAnswer(jobId, call.seq, null, false);
  calls.saveNote(jobId, call.seq, JSON.stringify({ resumeFrom: began ? runId : resumeFrom } satisfies CallNote));
}
