import { Hono } from "hono";
import * as z from "zod";
import { followJob } from "../../jobs/progress.js";
import type { Services } from "../../projects/services.js";
import type { JobRow } from "../../store/jobs.js";
import { jobDetails } from "../details.js";
import { bodyOf } from "../respond.js";
import { startAgentJob } from "./jobs.js";

const runAgent = z.object({
  projectId: z.string(),
  agentName: z.string(),
  prompt: z.string().trim().min(1),
  /** Continues the conversation there. */
  sandboxId: z.string().optional(),
});

/** One agent turn over HTTP, in the shape that existing chat clients send and read. */
export function runServiceRoutes(services: Services): Hono {
  const { store } = services;
  const start = ({ projectId, agentName, prompt, sandboxId: sandbox }: z.output<typeof runAgent>): JobRow =>
    startAgentJob(services, store.projects.active(projectId), agentName, { task: { prompt }, sandbox });
  const reply = (row: JobRow): object => {
    const job = jobDetails(store, store.jobs.get(row.id) ?? row);
    const summary = {
      runId: job.id,
      projectId: job.project_id,
      agentName: job.agent_name,
      sandboxId: job.sandbox_id,
      status: `RUN_STATUS_${job.status === "queued" ? "PENDING" : job.status.toUpperCase()}`,
      exitCode: job.exit_code,
      error: job.error,
      startedAt: job.started_at,
      completedAt: job.completed_at,
      durationMs: job.duration_ms,
    };
    return { run: { summary, prompt: job.prompt, output: job.output, resultJson: job.result_json } };
  };

  return new Hono()
    .post("/RunAgent", async (context) => {
      const job = start(await bodyOf(context, runAgent));
      for await (const _ of followJob(services, job, context.req.raw.signal));
      return context.json(reply(job));
    })
    .post("/StartAgentRun", async (context) =>
      context.json(reply(start((await bodyOf(context, z.object({ run: runAgent }))).run))),
    );
}
