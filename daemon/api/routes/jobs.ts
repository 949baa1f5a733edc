import { type Context, Hono } from "hono";
import { UserError } from "../../../guest/support/errors.js";
import { newId } from "../../ids.js";
import { checkUsable } from "../../sandbox-control.js";
import { followJob } from "../../scheduler/progress.js";
import type { Services } from "../../services.js";
import type { JobFilter, JobRow } from "../../store/jobs.js";
import type { Deployment } from "../../store/projects.js";
import { LISTED_KINDS } from "../details.js";
import { firstOf, resolveAgent, resolveJob, resolveSandbox } from "../references.js";
import { type AgentRunRequest, agentRunRequest, inputRequest, stopRequest, transcriptQuery } from "../requests.js";
import { bodyOf, deploymentOf, streamed } from "../respond.js";
import { jobView } from "../views.js";

/** Starts one turn or one command of an agent. */
export function startAgentRun(
  { store, jobs }: Services,
  deployment: Deployment,
  reference: string,
  { task, sandbox, after = "stop", mock }: AgentRunRequest,
): JobRow {
  const agent = resolveAgent(deployment, reference);
  const reused = sandbox === undefined ? undefined : resolveSandbox(store, deployment.name, sandbox);
  if (reused && reused.agent !== agent) throw new UserError(`sandbox ${sandbox} is ${reused.agent}'s, not ${agent}'s`);
  if (reused) checkUsable(deployment, reused);
  const work = { task, sandboxId: reused?.id ?? newId(), after: reused && after === "remove" ? "stop" : after };
  return jobs.invoke({ kind: "run", deployment, agent, work, mock });
}

/** Jobs of any kind. */
export function jobRoutes(services: Services): Hono {
  const { logger, store, jobs } = services;
  const jobOf = (context: Context): JobRow => {
    const job = store.jobs.get(context.req.param("job") ?? "");
    if (!job) throw new UserError("there is no such job");
    return job;
  };

  return new Hono()
    .post("/projects/:project/agents/:agent/jobs", async (context) => {
      const request = await bodyOf(context, agentRunRequest);
      const job = startAgentRun(services, deploymentOf(store, context), context.req.param("agent"), request);
      return context.json(jobView(store, job));
    })
    .get("/projects/:project/transcripts", (context) => {
      const deployment = deploymentOf(store, context);
      const { name: project } = deployment;
      const { any, ...given } = transcriptQuery.parse(context.req.query());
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
      const rows = store.jobs.list(filter).filter(({ id, completed_at }) => !completed_at || store.output.has(id));
      const brief = (row: JobRow): object => jobView(store, { ...row, payload: null, result: null });
      return context.json({ runs: rows.reverse().map(brief) });
    })
    .get("/jobs/:job/transcript", (context) =>
      streamed(context, logger, async (report) => {
        for (const piece of store.output.after(jobOf(context).id)) await report(piece);
        return null;
      }),
    )
    .get("/jobs/:job/progress", (context) => {
      const job = jobOf(context);
      const outputAfter = context.req.query("outputAfter");
      return streamed(context, logger, async (report, signal) => {
        const after = outputAfter === undefined ? undefined : Number(outputAfter);
        for await (const progress of followJob(services, job, signal, after)) await report(progress);
        return jobView(store, jobOf(context));
      });
    })
    .post("/jobs/:job/input", async (context) => {
      const { base64 } = await bodyOf(context, inputRequest);
      await jobs.input(jobOf(context).id, Buffer.from(base64, "base64"));
      return context.json({});
    })
    .post("/jobs/:job/stop", async (context) => {
      const { reason } = await bodyOf(context, stopRequest);
      const stop_requested = await jobs.stop(jobOf(context).id, reason);
      return context.json({ run: jobView(store, jobOf(context)), stop_requested });
    });
}
