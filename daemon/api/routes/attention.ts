import { Hono } from "hono";
import { UserError } from "../../../guest/support/index.js";
import type { Services } from "../../projects/services.js";
import type { JobRow } from "../../store/jobs.js";
import type { Store } from "../../store/store.js";
import { subjectOfJob } from "../../store/subjects.js";
import { byOf } from "../respond.js";
import { jobView } from "../views.js";

const DAYS = 7;

const since = (): number => Date.now() - DAYS * 86_400_000;

function isSuperseded({ subjects }: Store, row: JobRow): boolean {
  const subject = subjectOfJob(row);
  return (
    subject !== undefined && (subjects.get(subject.id)?.is_ended === 1 || subjects.jobOf(subject.id)?.id !== row.id)
  );
}

/** What needs a person, across projects. Jobs that went wrong alike are one row: the latest, with their number. */
export function attentionRoutes({ store }: Services) {
  return new Hono()
    .get("/attention", (context) => {
      const troubles = store.projects.allActive().flatMap(({ name }) => store.troubles.of(name, since()));
      const jobs = troubles.flatMap(({ id, count }) => {
        const row = store.jobs.get(id) as JobRow;
        return isSuperseded(store, row) ? [] : { ...jobView(store, { ...row, payload: null, result: null }), count };
      });
      return context.json({
        failed: jobs.filter(({ status }) => status !== "skipped"),
        missed: jobs.filter(({ status }) => status === "skipped"),
        openRuns: store.jobs
          .open()
          .flatMap(({ id }) => store.jobs.runs(id))
          .flatMap(({ run_id, resumed_by }) => (resumed_by ? [] : run_id)),
      });
    })
    .post("/jobs/:job/clearance", (context) => {
      const row = store.jobs.get(context.req.param("job"));
      if (!row) throw new UserError("there is no such job");
      store.troubles.clear(row.project, since(), row.id);
      store.jobs.noteDeed(row.id, "cleared from the first page", byOf(context));
      return context.json({});
    });
}
