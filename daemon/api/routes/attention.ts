import { Hono } from "hono";
import type { Deployment } from "../../compose/deployment.js";
import type { Services } from "../../projects/services.js";
import type { JobRow } from "../../store/jobs.js";
import { awaitedIn } from "../../store/phase.js";
import type { Store } from "../../store/store.js";
import { subjectOfJob } from "../../store/subjects.js";
import { type JobView, jobView } from "../views.js";

const DAYS = 7;
const MOST_JOBS = 200;

/** A project's jobs that a person should look at: for each trigger's missed slots only the latest, with their number. */
function troubleOf(store: Store, deployment: Deployment, since: number) {
  const { name: project } = deployment;
  const recent = (status: string): JobRow[] =>
    store.jobs
      .list({ project, status, limit: MOST_JOBS })
      .filter(({ started_at, mock }) => started_at >= since && !mock);
  // A later slot does a schedule's work again. An event's job, or an invoke, is its own work.
  const isMended = (row: JobRow): boolean => {
    const subject = subjectOfJob(row);
    if (!subject) return hasLaterSuccess(row);
    return store.subjects.get(subject.id)?.is_ended === 1 || store.subjects.jobOf(subject.id)?.id !== row.id;
  };
  const hasLaterSuccess = ({ agent, trigger_id, event_id, started_at }: JobRow): boolean =>
    trigger_id !== null &&
    event_id === null &&
    store.jobs
      .list({ project, agent, triggerId: trigger_id, status: "succeeded", limit: 5 })
      .some((later) => !later.mock && later.started_at > started_at);
  const hadFailures = ({ id }: JobRow): boolean => Boolean(store.jobs.runs(id).at(-1)?.failed_count);
  const brief = (row: JobRow): JobView => jobView(store, { ...row, payload: null, result: null });
  const skipped = recent("skipped").filter(({ event_id }) => store.events.get(event_id ?? "")?.source !== "webhook");
  const isAlike = (a: JobRow, b: JobRow): boolean => a.agent === b.agent && a.trigger_id === b.trigger_id;
  const latestSkipped = skipped.filter((row) => skipped.find((other) => isAlike(row, other)) === row);
  return {
    failed: [...recent("failed"), ...recent("succeeded").filter(hadFailures)]
      .filter((row) => !isMended(row))
      .map(brief),
    missed: latestSkipped.map((row) => ({
      ...brief(row),
      count: skipped.filter((other) => isAlike(row, other)).length,
    })),
  };
}

/** What needs a person, across projects. */
export function attentionRoutes({ store }: Services) {
  return new Hono().get("/attention", (context) => {
    const all = store.projects
      .allActive()
      .map((deployment) => troubleOf(store, deployment, Date.now() - DAYS * 86_400_000));
    const waiting = store.jobs.open().filter(({ phase }) => awaitedIn(phase));
    return context.json({
      failed: all.flatMap(({ failed }) => failed),
      missed: all.flatMap(({ missed }) => missed),
      /** The runs of jobs that wait, however long ago they last wrote a line. */
      waitingRuns: [
        ...waiting.flatMap(({ id }) => store.jobs.runs(id).at(-1)?.run_id ?? []),
        ...store.questions.open().map(({ run_id }) => run_id),
      ],
    });
  });
}
