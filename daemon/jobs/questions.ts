import { randomBytes } from "node:crypto";
import { choiceFor, type Question } from "../../guest/journal/index.js";
import { sha256, UserError } from "../../guest/support/index.js";
import type { GivenAnswer } from "../../guest/workflow/index.js";
import type { QuestionRow } from "../store/questions.js";
import type { Store } from "../store/store.js";
import { tellWaiting } from "./messages.js";
import type { RunningJob } from "./running-job.js";

const MAX_OPEN_QUESTIONS = 1000;
/** A fan-out of questions is not a fan-out of messages. */
const MAX_TOLD_AT_ONCE = 10;

export interface NewQuestion extends Question {
  /** What it is about, such as a commit. The same key and words are the same question. */
  key: string;
  timeoutMs?: number;
  /**
   * Which earlier asking it takes up, with its answer if it has one: only this very call's, any of this job, or also
   * one of another job of the agent that was answered with its first choice.
   */
  reusesFrom: "call" | "job" | "agent";
}

const digestOf = ({ row }: RunningJob, { text, detail, choices }: Question): string =>
  sha256(JSON.stringify([row.mock, text, detail, choices]));

/** Holds the questions that jobs put to people. Nothing in a sandbox can answer one. */
export class Questions {
  constructor(
    private readonly store: Store,
    /** This is called when a job may be able to go on. */
    private readonly onClosed: () => void,
  ) {}

  /** Stores a question and tells people of it, or finds the one that it takes up. */
  put(job: RunningJob, runId: string, call: number, asked: NewQuestion): QuestionRow {
    return this.store.db.durably(() => {
      const row = this.earlier(job, runId, call, asked) ?? this.add(job, runId, call, asked);
      this.store.questions.addAsker(row.id, runId, call);
      return row;
    });
  }

  /** Returns the choice that `given` means. */
  answer({ id, job_id, choices }: QuestionRow, given: string, by: string, words?: string): string {
    const choice = choiceFor(JSON.parse(choices), given);
    this.store.db.durably(() => {
      this.store.questions.noteRemarks(id, by, words);
      this.close({ id, job_id }, "answered", choice, `question ${id} was answered by ${by}`);
    });
    return choice;
  }

  withdraw(question: QuestionRow): void {
    this.store.db.transaction(() => this.close(question, "withdrawn", null, `question ${question.id} was withdrawn`));
  }

  expire(now: number): void {
    for (const question of this.store.questions.overdue(now)) {
      const message = `nobody answered question ${question.id} in time`;
      this.store.db.transaction(() => this.close(question, "expired", question.fallback, message));
    }
  }

  /** Returns the answers that the agent's calls have had to this question. */
  answersTo(job: RunningJob, question: Question): GivenAnswer[] {
    return this.store.questions
      .alike(job.row.project, job.row.agent, digestOf(job, question))
      .flatMap(({ run_id: runId, call, answer }) => (answer === null ? [] : { runId, call, answer }));
  }

  private earlier(job: RunningJob, runId: string, call: number, asked: NewQuestion): QuestionRow | undefined {
    const { questions } = this.store;
    const { id, project, agent } = job.row;
    const digest = digestOf(job, asked);
    const own = questions.ofCall(project, runId, call).filter(({ job_id }) => job_id === id);
    const same = own.find((one) => one.digest === digest && one.key === asked.key);
    if (same) return same;
    // People answer by naming the call, so what it asks must not change under them.
    if (own.some(({ outcome }) => outcome !== "answered")) throw new UserError("this call has asked another question");
    const alike = questions
      .alike(project, agent, digest)
      .filter(({ key, outcome }) => key === asked.key && outcome !== "withdrawn");
    const ofJob = alike.find(({ job_id }) => job_id === id);
    if (asked.reusesFrom !== "call") {
      const agreed = alike.find(({ outcome, answer }) => outcome === "answered" && answer === asked.choices[0]);
      return ofJob ?? (asked.reusesFrom === "agent" ? agreed : undefined);
    }
    if (ofJob && !ofJob.outcome && ofJob.run_id !== runId) questions.close(ofJob.id, "withdrawn", null);
    return undefined;
  }

  private add(job: RunningJob, runId: string, call: number, asked: NewQuestion): QuestionRow {
    const open = this.store.questions.openCount(job.row.id);
    if (open >= MAX_OPEN_QUESTIONS) throw new UserError(`a job can have ${MAX_OPEN_QUESTIONS} open questions at most`);
    const now = Date.now();
    const row = this.store.questions.add({
      job_id: job.row.id,
      key: asked.key,
      digest: digestOf(job, asked),
      text: job.secrets.mask(asked.text),
      detail: asked.detail === undefined ? null : job.secrets.mask(asked.detail),
      choices: JSON.stringify(asked.choices),
      fallback: asked.default ?? null,
      link: randomBytes(24).toString("base64url"),
      asked_at: now,
      expires_at: asked.timeoutMs ? now + Math.ceil(asked.timeoutMs) : null,
    });
    job.log({ type: "scheduler.question.asked", message: `question ${row.id}, of ${runId} a${call}: ${row.text}` });
    if (open < MAX_TOLD_AT_ONCE) tellWaiting(job, row, runId, call);
    return row;
  }

  private close(
    { id, job_id }: Pick<QuestionRow, "id" | "job_id">,
    outcome: QuestionRow["outcome"],
    answer: string | null,
    message: string,
  ): void {
    const { questions, jobs } = this.store;
    questions.close(id, outcome, answer);
    jobs.log(job_id, { type: `scheduler.question.${outcome}`, message });
    jobs.advance(job_id, "answered");
    this.onClosed();
  }
}
