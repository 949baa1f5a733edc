import { Hono } from "hono";
import * as z from "zod";
import { checkRunId } from "../../../guest/journal/location.js";
import { agentOf } from "../../deployment.js";
import { type RunOrder, runOrder } from "../../runs/run-order.js";
import type { Services } from "../../services.js";
import { bodyOf } from "../respond.js";
import { jobView } from "../views.js";

const controlRequest = z.object({
  control: z
    .union([
      z.object({ type: z.enum(["pause", "go-on", "stop"]) }),
      z.object({ type: z.enum(["stop-call", "restart-call"]), call: z.number() }),
      z.object({ type: z.literal("approve"), call: z.number(), answer: z.string() }),
    ])
    .optional(),
});

/** Runs in sandboxes: starting one directly, and reaching a live one. Their journals are read from the home. */
export function runRoutes({ store, jobs, sandboxes }: Services): Hono {
  return new Hono()
    .post("/projects/:project/agents/:agent/runs", async (context) => {
      const order = await bodyOf(context, runOrder);
      const { project, agent } = context.req.param();
      const deployment = store.projects.active(project);
      agentOf(deployment, agent);
      // A resume goes back to the run's own files and sandbox. Its journal is a guest's word, so the store is asked.
      const earlier = order.resume && store.jobs.startedRun(project, agent, order.resume.runId);
      if (earlier?.run_order) order.from ??= (JSON.parse(earlier.run_order) as RunOrder).from;
      const trigger = deployment.triggers[agent]?.find(({ id }) => id === earlier?.trigger_id);
      return context.json(
        jobView(store, jobs.invoke({ kind: "workflow", deployment, agent, trigger, order, mock: order.options.mock })),
      );
    })
    .post("/projects/:project/agents/:agent/runs/:run/control", async (context) => {
      const { control } = await bodyOf(context, controlRequest);
      const { project, agent, run } = context.req.param();
      checkRunId(run);
      // The engines of an agent listen where all its sandboxes can reach them, so any one will do.
      const supervisor = await sandboxes.anySupervisorOf(project, agent);
      return context.json(supervisor ? await supervisor.controlRun(run, control) : { live: false });
    });
}
