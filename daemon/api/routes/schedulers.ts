import { type Context, Hono } from "hono";
import { UserError } from "../../../guest/support/errors.js";
import { parseJson } from "../../../guest/support/json.js";
import { MB } from "../../../guest/support/text.js";
import { followJob } from "../../scheduler/progress.js";
import type { Services } from "../../services.js";
import type { JobRow } from "../../store/jobs.js";
import type { Deployment } from "../../store/projects.js";
import { resolveJobFilter, resolveScheduler } from "../references.js";
import { invokeRequest, jobQuery, stopRequest } from "../requests.js";
import { bodyOf, streamed } from "../respond.js";
import { jobView, logView, projectView, triggerViews } from "../views.js";

const MAX_PAYLOAD_BYTES = 4 * MB;

export function schedulerRoutes(services: Services): Hono {
  const { logger, store, jobs } = services;
  const deploymentOf = (context: Context): Deployment => store.projects.active(context.req.param("project") ?? "");
  const jobOf = (context: Context): JobRow => {
    const job = store.jobs.get(context.req.param("job") ?? "");
    if (!job) throw new UserError("there is no such job");
    return job;
  };

  return new Hono()
    .get("/projects/:project/triggers", (context) => {
      const deployment = deploymentOf(context);
      const { scheduler } = jobQuery.parse(context.req.query());
      const agent = scheduler && resolveScheduler(deployment, scheduler);
      const triggers = triggerViews(store, deployment).filter((trigger) => !agent || trigger.agent_name === agent);
      return context.json({ project: projectView(deployment), triggers });
    })
    .get("/projects/:project/jobs", (context) => {
      const deployment = deploymentOf(context);
      const rows = store.jobs.list(resolveJobFilter(store, deployment, jobQuery.parse(context.req.query())));
      return context.json({ project: projectView(deployment), runs: rows.map((row) => jobView(store, row)) });
    })
    .get("/projects/:project/logs", (context) => {
      const deployment = deploymentOf(context);
      const filter = resolveJobFilter(store, deployment, jobQuery.parse(context.req.query()));
      const job = filter.jobId ? store.jobs.get(filter.jobId) : undefined;
      const events = store.jobs.logs(filter).map((row) => logView(deployment.name, row));
      return context.json({ project: projectView(deployment), run: job && jobView(store, job), events });
    })
    .post("/projects/:project/schedulers/:scheduler/jobs", async (context) => {
      const { payload, mock } = await bodyOf(context, invokeRequest);
      if (Buffer.byteLength(payload ?? "") > MAX_PAYLOAD_BYTES)
        throw new UserError(`the payload is larger than ${MAX_PAYLOAD_BYTES / MB} MB`);
      if (payload !== undefined) parseJson(payload, "the payload");
      const deployment = deploymentOf(context);
      const agent = resolveScheduler(deployment, context.req.param("scheduler"));
      return context.json(jobView(store, jobs.invoke({ deployment, agent, payload, mock })));
    })
    .get("/jobs/:job/progress", (context) => {
      const job = jobOf(context);
      return streamed(context, logger, async (report, signal) => {
        for await (const progress of followJob(services, job, signal)) await report(progress);
        return jobView(store, jobOf(context));
      });
    })
    .post("/jobs/:job/stop", async (context) => {
      const { reason } = await bodyOf(context, stopRequest);
      const stop_requested = await jobs.stop(jobOf(context).id, reason);
      return context.json({ run: jobView(store, jobOf(context)), stop_requested });
    });
}
