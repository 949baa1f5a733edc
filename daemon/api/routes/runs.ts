import { Hono } from "hono";
import * as z from "zod";
import { checkRunId, controlSchema } from "../../../guest/journal/index.js";
import type { ControlReply } from "../../../guest/supervisor/index.js";
import { agentOf } from "../../compose/deployment.js";
import { assignmentOf } from "../../jobs/kinds/kinds.js";
import { runOrder } from "../../jobs/kinds/ordered.js";
import type { Services } from "../../projects/services.js";
import { body } from "../respond.js";
import { jobView } from "../views.js";

const controlRequest = z.object({ control: controlSchema.optional() });

/** Runs in sandboxes: starting one directly, and reaching a live one. Their journals are read from the home. */
export function runRoutes({ store, jobs, sandboxes }: Services) {
  return new Hono()
    .post("/projects/:project/agents/:agent/runs", body(runOrder), (context) => {
      const order = context.req.valid("json");
      const { project, agent } = context.req.param();
      const deployment = store.projects.active(project);
      agentOf(deployment, agent);
      // A resume goes back to the run's own files and sandbox. Its journal is a guest's word, so the store is asked.
      const earlier = order.resume && store.jobs.startedRun(project, agent, order.resume.runId);
      const before = earlier && assignmentOf(earlier);
      if (before?.kind === "workflow") order.from ??= before.order.from;
      const trigger = deployment.triggers[agent]?.find(({ id }) => id === earlier?.trigger_id);
      const job = jobs.invoke({ deployment, agent, trigger, mock: order.options.mock }, { kind: "workflow", order });
      return context.json(jobView(store, job));
    })
    .post("/projects/:project/agents/:agent/runs/:run/control", body(controlRequest), async (context) => {
      const { control } = context.req.valid("json");
      const { project, agent, run } = context.req.param();
      checkRunId(run);
      // The engines of an agent listen where all its sandboxes can reach them, so any one will do.
      const supervisor = await sandboxes.anySupervisorOf(project, agent);
      return context.json<ControlReply>(supervisor ? await supervisor.controlRun(run, control) : { live: false });
    });
}
