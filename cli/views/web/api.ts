import { type Context, Hono } from "hono";
import * as z from "zod";
import type { ProjectListing } from "../../../daemon/api/details.js";
import { parseJson, UserError } from "../../../guest/support/index.js";
import { api, inProject } from "../../link/client.js";
import { daemon, runningDaemon } from "../../link/connection.js";
import { RunHandle } from "../../runs/run-handle.js";
import { steer } from "../../runs/steer.js";
import { MAX_TEXT_LENGTH, Runs, runReply } from "./runs.js";
import type { ProjectReply, ProjectsReply } from "./shapes.js";

const HISTORY_LENGTH = 20;

const steering = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["pause", "resume", "stop"]), inPlace: z.boolean().optional() }),
  z.object({ type: z.enum(["stop-call", "restart-call"]), call: z.string(), inPlace: z.boolean().optional() }),
  z.object({ type: z.literal("approve"), call: z.string(), answer: z.string() }),
]);
const invocation = z.object({ payload: z.string().optional(), mock: z.boolean().optional() });
const count = z.coerce.number().int().min(1);

function checked<Value>(schema: z.ZodType<Value>, given: unknown): Value {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  throw new UserError(z.prettifyError(parsed.error));
}

const bodyOf = async ({ req }: Context): Promise<unknown> => parseJson(await req.text(), "the request");

async function projectReply(project: ProjectListing): Promise<ProjectReply> {
  const client = runningDaemon();
  const [{ agents, schedulers }, { triggers }, { runs }] = await Promise.all([
    client.ask(inProject.$get, { param: { project: project.name } }),
    client.ask(inProject.triggers.$get, { param: { project: project.name }, query: {} }),
    client.ask(inProject.jobs.$get, { param: { project: project.name }, query: { limit: HISTORY_LENGTH } }),
  ]);
  const scheduled = agents.filter(({ name }) => schedulers.some(({ agent_name }) => agent_name === name));
  // Payloads and results can be megabytes, and the page shows neither.
  const jobs = runs.map((job) => ({ ...job, payload_json: undefined, result_json: undefined }));
  return { project, schedulers: scheduled, triggers, jobs };
}

/** Looking starts no daemon, since one that was stopped on purpose would fire its triggers again. */
async function projectsReply(): Promise<ProjectsReply> {
  try {
    const { projects } = await runningDaemon().ask(api.projects.$get, {});
    return { projects: await Promise.all(projects.filter(({ removed_at }) => !removed_at).map(projectReply)) };
  } catch (error) {
    if (error instanceof UserError && error.exitCode === 3) return {};
    throw error;
  }
}

export function apiRoutes(): Hono {
  const runs = new Runs();
  return new Hono()
    .get("/projects", async (context) => context.json(await projectsReply()))
    .post("/daemon", async (context) => context.json(await daemon().ask(api.version.$get, {})))
    .post("/projects/:project/schedulers/:scheduler/jobs", async (context) => {
      const { project, scheduler } = context.req.param();
      const request = checked(invocation, await bodyOf(context));
      if (request.payload !== undefined) parseJson(request.payload, "the payload");
      return context.json(
        await daemon().ask(inProject.schedulers[":scheduler"].jobs.$post, {
          param: { project, scheduler },
          json: request,
        }),
      );
    })
    .get("/runs", async (context) => context.json(await runs.list(checked(count, context.req.query("limit") ?? 50))))
    .get("/runs/:run", async (context) => {
      const reader = runs.reader(context.req.param("run"));
      await reader.read();
      return context.json(reader.version === context.req.query("known") ? null : await runReply(reader));
    })
    .get("/runs/:run/calls/:index", async (context) => {
      const reader = runs.reader(context.req.param("run"));
      await reader.read();
      return context.json(reader.detail(checked(z.coerce.number().int(), context.req.param("index")), MAX_TEXT_LENGTH));
    })
    .post("/runs/:run/controls", async (context) => {
      const asked = checked(steering, await bodyOf(context));
      const { handle, message } = await steer(RunHandle.find(context.req.param("run")), asked);
      return context.json({ runId: handle.runId, message });
    });
}
