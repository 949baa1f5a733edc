import type * as z from "zod";
import type { ContainerNews } from "../../../guest/executors/index.js";
import type { Question, QuestionOutcome } from "../../../guest/journal/index.js";
import { cutText, UserError } from "../../../guest/support/index.js";
import { awaitedIn } from "../../store/phase.js";
import type { Answered } from "../../store/questions.js";
import type { Job } from "../job.js";
import type { NewQuestion } from "../questions.js";

/** A journal's line has room for no more. The daemon keeps the whole, and shows that. */
const JOURNAL_DETAIL_BYTES = 200_000;

export type News = Question | QuestionOutcome | null | ContainerNews;

/**
 * What a run asks of the daemon. The sandbox is known by its channel, and the job is one that works in it. All else
 * is a guest's word. The same request comes again after a crash of the daemon or of the engine.
 */
export interface GuestRequest {
  job: Job;
  sandboxId: string;
  runId: string;
  /** The call's index in its run. */
  call?: number;
  /** The paths of the files that came with it. They are deleted once it is answered. */
  files: string[];
  /** This aborts when the engine no longer waits, as when its run is set aside. */
  signal: AbortSignal;
  /** Sends the engine a line before the result. */
  report(news: News): void;
}

/** A `UserError` from it fails the call that asked. */
export type GuestRoute = (request: GuestRequest, input: unknown) => Promise<unknown>;

export function guestRoute<Input>(
  schema: z.ZodType<Input>,
  serve: (request: GuestRequest, input: Input) => unknown,
): GuestRoute {
  return async (request, input) => serve(request, schema.parse(input));
}

/**
 * Puts a question to a person, while the call reads as waiting. When its time is up, the choice is its
 * default or nothing. If the run is set aside meanwhile it rejects, and the request comes again with the answer there.
 */
export async function askPerson(
  { job, runId, call = 0, signal, report }: GuestRequest,
  asked: NewQuestion,
  onPut?: (id: number) => void,
): Promise<Answered> {
  const { store, services, row } = job;
  const { id, text, detail, outcome } = services.questions.put(job, runId, call, asked);
  onPut?.(id);
  if (!outcome) {
    report({
      text,
      choices: asked.choices,
      default: asked.default,
      detail: detail
        ? cutText(detail, JOURNAL_DETAIL_BYTES, `For all of it: agent-compose workflow questions ${runId}`)
        : undefined,
    });
  }
  // A job that gave way to others gets its answer only once it is its turn again.
  await job.until(
    () => store.questions.outcomeOf(id)?.outcome !== null && awaitedIn(store.jobs.phaseOf(row.id)) !== "turn",
    signal,
  );
  const closed = store.questions.outcomeOf(id);
  if (closed?.outcome === "withdrawn") throw new UserError("the question was withdrawn");
  const answered = store.questions.answerTo(id);
  report({
    answer: answered.choice ?? undefined,
    answeredBy: closed?.outcome === "answered" ? answered.by : undefined,
  });
  return answered;
}
