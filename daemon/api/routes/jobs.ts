import { type Context, Hono } from "hono";
import { UserError } from "../../../guest/support/index.js";
import type { Deployment } from "../../compose/deployment.js";
import type { JobProgress } from "../../jobs/progress.js";
import { followJob } from "../../jobs/progress.js";
import { checkUsable } from "../../projects/sandbox-control.js";
import type { Services } from "../../projects/services.js";
import type { JobFilter, JobRow } from "../../store/jobs.js";
import type { OutputPiece } from "../../store/output.js";
import { newId } from "../../support/ids.js";
import { jobDetails, LISTED_KINDS } from "../details.js";
import { firstOf, resolveAgent, resolveJob, resolveSandbox } from "../references.js";
import {
  type AgentJobRequest,
  agentJobRequest,
  inputRequest,
  progressQuery,
  stopRequest,
  transcriptQuery,
} from "../requests.js";
import { body, byOf, deploymentOf, pageOf, query, streamed } from "../respond.js";
import type { JobView } from "../views.js";
import { jobView } from "../views.js";

/** Starts one turn or one command of an agent. */
export function startAgentJob(
  { store, jobs }: Services,
  deployment: Deployment,
  reference: string,
  { task, sandbox, after = "stop", mock }: AgentJobRequest,
): JobRow {
  const agent = resolveAgent(deployment, reference);
  const reused = sandbox === undefined ? undefined : resolveSandbox(store, deployment.name, sandbox);
  if (reused && reused.agent !== agent) throw new UserError(`sandbox ${sandbox} is ${reused.agent}'s, not ${agent}'s`);
  if (reused) checkUsable(deployment, reused);
  const sandboxId = reused?.id ?? newId();
  return jobs.invoke(
    { deployment, agent, mock },
    { kind: "run", task, sandboxId, after: reused && after === "remove" ? "stop" : after },
  );
}

/** Jobs of any kind. */
export function jobRoutes(services: Services) {
  const { logger, store, jobs } = services;
  const jobOf = (context: Context): JobRow => {
    const job = store.jobs.get(context.req.param("job") ?? "");
    if (!job) throw new UserError("there is no such job");
    return job;
  };

  return new Hono()
    .post("/projects/:project/agents/:agent/jobs", body(agentJobRequest), (context) => {
      const request = context.req.valid("json");
      const job = startAgentJob(services, deploymentOf(store, context), context.req.param("agent"), request);
      return context.json(jobView(store, job));
    })
    .get("/projects/:project/transcripts", query(transcriptQuery), (context) => {
      const deployment = deploymentOf(store, context);
      const { name: project } = deployment;
      const { any, ...given } = context.req.valid("query");
      const before = given.before && resolveJob(store, project, given.before).id;
      const by = {
        agent: (name: string): Partial<JobFilter> => ({ agent: resolveAgent(deployment, name) }),
        run: (id: string): Partial<JobFilter> => ({ jobId: resolveJob(store, project, id).id }),
        sandbox: (id: string): Partial<JobFilter> => ({ sandboxId: resolveSandbox(store, project, id).id }),
      };
      const filter = {
        project,
        kinds: LISTED_KINDS,
        ...(any &&
          firstOf(
            `${project} has no agent, run or sandbox "${any}"`,
            ...Object.values(by).map((read) => () => read(any)),
          )),
        ...(given.agent && by.agent(given.agent)),
        ...(given.run && by.run(given.run)),
        ...(given.sandbox && by.sandbox(given.sandbox)),
      };
      const { rows, next_before } = pageOf(given, (limit) =>
        store.jobs.list({ ...filter, withOutput: true, before, limit }),
      );
      const brief = (row: JobRow): JobView => jobView(store, { ...row, payload: null, result: null });
      return context.json({ runs: rows.reverse().map(brief), next_before });
    })
    .get("/projects/:project/jobs/:job", (context) =>
      context.json(jobDetails(store, resolveJob(store, deploymentOf(store, context).name, context.req.param("job")))),
    )
    .get("/jobs/:job/transcript", (context) =>
      streamed<OutputPiece & { id: number }>(
        context,
        logger,
      )(async (report) => {
        for (const piece of store.output.after(jobOf(context).id)) await report(piece);
        return null;
      }),
    )
    .get("/jobs/:job/progress", query(progressQuery), (context) => {
      const job = jobOf(context);
      const after = context.req.valid("query").outputAfter;
      return streamed<JobProgress>(
        context,
        logger,
      )(async (report, signal) => {
        for await (const progress of followJob(services, job, signal, after)) await report(progress);
        return jobView(store, jobOf(context));
      });
    })
    .post("/jobs/:job/input", body(inputRequest), async (context) => {
      const { base64 } = context.req.valid("json");
      await jobs.input(jobOf(context).id, Buffer.from(base64, "base64"));
      return context.json({});
    })
    .post("/jobs/:job/retry", (context) => context.json(jobView(store, jobs.retry(jobOf(context), byOf(context)))))
    .post("/jobs/:job/stop", body(stopRequest), async (context) => {
      const { reason } = context.req.valid("json");
      if (jobOf(context).completed_at === null) store.jobs.noteDeed(jobOf(context).id, "stopped", byOf(context));
      const stop_requested = await jobs.stop(jobOf(context).id, reason);
      return context.json({ run: jobView(store, jobOf(context)), stop_requested });
    });
}
