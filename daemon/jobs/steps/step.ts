import * as z from "zod";
import type { Json } from "../../../guest/support/index.js";
import { MB, messageOf, sha256 } from "../../../guest/support/index.js";
import type { Action, Answer } from "../../scheduler/script/prelude.js";
import type { ClockReads } from "../../scheduler/script/script-clock.js";
import { BESIDE_OTHERS, type StepRow } from "../../store/steps.js";
import type { Store } from "../../store/store.js";
import type { Job } from "../job.js";
import type { JobSandboxes } from "../job-sandboxes.js";

const MAX_STEPS = 100_000;
const MAX_ARGUMENT_BYTES = 256 * MB;

const stepNote = z.object({
  command: z.object({ id: z.string(), sandboxId: z.string(), boot: z.string() }).optional(),
  runId: z.string().optional(),
  /** The run that `runId` resumes, when that is the daemon's doing. */
  resumeFrom: z.string().optional(),
  /** How many of its runs in a row were lost without getting anywhere. */
  losses: z.number().optional(),
});
/** How far a step has come. It is stored before each move, so that a daemon that starts afresh can go on from there. */
export type StepNote = z.output<typeof stepNote>;

export const noteOf = (row: StepRow | undefined): StepNote => stepNote.parse(JSON.parse(row?.note ?? "{}"));

/** A step that does its work outside the store, while it is in flight. */
export class Step {
  /** A retry of the job starts here, although the step has a result. */
  failed = false;
  readonly effects: (() => void)[] = [];
  readonly cleanUps: (() => Promise<unknown>)[] = [];

  constructor(
    readonly job: Job,
    readonly sandboxes: JobSandboxes,
    readonly seq: number,
    public note: StepNote,
    readonly isBesideOthers: boolean,
  ) {}

  save(note: StepNote): void {
    this.note = note;
    this.job.store.steps.saveNote(this.job.row.id, this.seq, JSON.stringify(note));
  }

  /** Writes to the store in one transaction with the step's answer, and so exactly once. */
  withAnswer(effect: () => void): void {
    this.effects.push(effect);
  }

  /** Runs once the answer is stored. Until then, what it removes may be needed again. */
  afterAnswer(cleanUp: () => Promise<unknown>): void {
    this.cleanUps.unshift(cleanUp);
  }
}

/** Records a job's steps. When the job is begun again after a crash, those with an answer return it at once. */
export class Steps {
  private count = 0;
  private argumentBytes = 0;

  constructor(
    readonly job: Job,
    readonly sandboxes: JobSandboxes,
  ) {}

  /** A job with no script is recorded as a script of one step would be. */
  only(perform: (step: Step) => Promise<Json>): Promise<Json | undefined> {
    return this.lasting({ name: "job", args: [] }, perform);
  }

  /** Lets go of the job's sandboxes. A job that was stopped before its replay got that far still has a command running. */
  async close(): Promise<void> {
    await this.job.untilRoom(false);
    const { command } = noteOf(this.job.store.steps.inFlight(this.job.row.id));
    await this.sandboxes.close(command);
    await this.job.indexRuns(this.count, true);
  }

  /** Returns what the script's clock read on its way to the next step, if it has been there before. */
  nextClock(): ClockReads {
    return JSON.parse(this.job.store.steps.clockOf(this.job.row.id, this.count + 1) ?? "[]");
  }

  /** Takes a step that only reads or writes the store. It commits with its record. */
  atOnce(action: Action, perform: () => Json | undefined): Json | undefined {
    const { store, row } = this.job;
    const answer = store.db.transaction((): Answer => {
      const recorded = this.begin(action, 0);
      if (recorded.answer) return recorded.answer;
      let fresh: Answer;
      try {
        fresh = { value: store.db.transaction(perform) };
      } catch (error) {
        fresh = { error: messageOf(error) };
      }
      store.steps.saveAnswer(row.id, this.count, JSON.stringify(fresh), "error" in fresh);
      return fresh;
    });
    return outcomeOf(answer);
  }

  /** After a crash, `perform` is called again with the step's last note, and must go on from there. */
  async lasting(
    action: Action,
    perform: (step: Step) => Promise<Json | undefined>,
    isBesideOthers: boolean = false,
  ): Promise<Json | undefined> {
    const { store, row } = this.job;
    if (!isBesideOthers) await this.job.untilRoom(); // The others are numbered in the order in which they were asked for.
    const recorded = this.begin(action, isBesideOthers ? BESIDE_OTHERS : 1);
    if (recorded.answer) return outcomeOf(recorded.answer);
    const step = new Step(this.job, this.sandboxes, this.count, recorded.note, isBesideOthers);
    const answer = await perform(step).then(
      (value): Answer => ({ value }),
      (error): Answer => ({ error: messageOf(error) }),
    );
    await this.job.untilRoom(false);
    await this.job.indexRuns(step.seq, false);
    store.db.durably(() => {
      store.jobs.advance(row.id, "step-ended"); // An engine that is killed does not say that its wait is over.
      for (const effect of step.effects) effect();
      store.steps.saveAnswer(row.id, step.seq, JSON.stringify(answer), step.failed || "error" in answer);
    });
    for (const cleanUp of step.cleanUps) await cleanUp();
    return outcomeOf(answer);
  }

  private begin({ name, args, clock = [] }: Action, lasting: number): { answer?: Answer; note: StepNote } {
    const { store, row } = this.job;
    this.job.signal.throwIfAborted();
    const asked = JSON.stringify([name, args]);
    this.argumentBytes += asked.length;
    if (++this.count > MAX_STEPS || this.argumentBytes > MAX_ARGUMENT_BYTES)
      this.job.fail(
        `the script made more than ${MAX_STEPS} calls, or passed them more than ${MAX_ARGUMENT_BYTES / MB} MB: is a loop endless?`,
      );
    const signature = sha256(asked);
    let recorded = store.steps.get(row.id, this.count);
    const note = noteOf(recorded);
    // A job that is retried by hand may have a script that was mended since. Its record holds as far as they agree.
    if (
      recorded &&
      recorded.signature !== signature &&
      row.attempt > 1 &&
      (recorded.answer !== null || !note.command)
    ) {
      store.steps.dropAfter(row.id, this.count - 1);
      recorded = undefined;
    } else if (recorded && recorded.signature !== signature)
      this.job.fail(
        `the script took another path when it was replayed: call ${this.count}, scheduler.${name}(), is not the one that was recorded`,
      );
    if (recorded?.answer) return { answer: JSON.parse(recorded.answer), note };
    store.steps.begin({
      job_id: row.id,
      seq: this.count,
      signature,
      clock: JSON.stringify(clock),
      lasting,
    });
    return { note: recorded ? note : {} };
  }
}

function outcomeOf(answer: Answer): Json | undefined {
  if ("error" in answer) throw new Error(answer.error);
  return answer.value;
}

/** Readies a failed job's record for a retry: what came before the step that failed stands, and that step runs again. */
export function rewindSteps({ steps, jobs }: Store, jobId: string): void {
  const [last, excess] = [steps.toRetry(jobId), jobs.firstExcess(jobId)];
  jobs.clearExcess(jobId);
  // A run with too many failures is where the job first went wrong.
  const step = (excess && steps.get(jobId, excess.step)) || last;
  if (!step) return;
  if (step.lasting === BESIDE_OTHERS) return void steps.rewindTogether(jobId, step.seq);
  const began = new Set(jobs.runs(jobId).map((run) => run.run_id));
  // Later steps run again too, but those that made a run resume it.
  const again = steps.lastingFrom(jobId, step.seq).flatMap((one) => {
    const { runId = "", resumeFrom } = noteOf(one);
    const note: StepNote = { resumeFrom: began.has(runId) ? runId : resumeFrom };
    return one.seq === step.seq || note.resumeFrom ? { ...one, note } : [];
  });
  steps.dropAfter(jobId, step.seq - 1);
  for (const { note, ...one } of again) {
    steps.begin(one.seq === step.seq ? one : { ...one, clock: "[]", lasting: 0 });
    steps.saveNote(jobId, one.seq, JSON.stringify(note));
  }
}
