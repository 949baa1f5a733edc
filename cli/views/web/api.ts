import { type Context, Hono } from "hono";
import * as z from "zod";
import type { CallState } from "../../../guest/journal/index.js";
import { messageOf, oneLine, parseJson, sha256, UserError } from "../../../guest/support/index.js";
import { api, inProject, ofJob } from "../../link/client.js";
import { daemon, runningDaemon } from "../../link/connection.js";
import { dismissedFindings, dismissFinding } from "../../runs/dismiss.js";
import { resumeOffer } from "../../runs/offer.js";
import { RunHandle } from "../../runs/run-handle.js";
import { steer } from "../../runs/steer.js";
import { changeOf } from "../board/changes.js";
import { callTranscript } from "../board/transcript.js";
import { clearRun, homeReply } from "./home.js";
import { jobReply, jobsReply, projectsReply } from "./projects.js";
import { questionReply, questionsOfRun } from "./questions.js";
import { MAX_TEXT_LENGTH, Runs, runReply } from "./runs.js";
import type { RunReply, TranscriptReply } from "./shapes.js";

const steering = z.discriminatedUnion("type", [
  z.object({
    type: z.enum(["pause", "resume", "stop"]),
    inPlace: z.boolean().optional(),
    maxCost: z.number().min(0).optional(),
    tokenBudget: z.int().min(0).optional(),
    restore: z.boolean().optional(),
  }),
  z.object({
    type: z.enum(["stop-call", "restart-call"]),
    call: z.string(),
    inPlace: z.boolean().optional(),
    inBackground: z.boolean().default(true),
  }),
]);
const answers = z
  .array(
    z.object({ runId: z.string(), call: z.int(), shown: z.string(), answer: z.string(), words: z.string().optional() }),
  )
  .max(1000);
const invocation = z.object({
  payload: z.string().optional(),
  mock: z.boolean().optional(),
  trigger: z.string().optional(),
});
const PULLS_PAGE = 50;
const count = z.coerce.number().int().min(1);

function checked<Value>(schema: z.ZodType<Value>, given: unknown): Value {
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  throw new UserError(z.prettifyError(parsed.error));
}

const bodyOf = async ({ req }: Context): Promise<unknown> => parseJson(await req.text(), "the request");

export function apiRoutes(runs: Runs): Hono {
  const watched = new Runs();
  return new Hono()
    .get("/home", async (context) => context.json(await homeReply(watched)))
    .get("/projects/:project/jobs", async (context) =>
      context.json(await jobsReply(context.req.param("project"), context.req.query())),
    )
    .get("/projects/:project/jobs/:job", async (context) =>
      context.json(await jobReply(context.req.param("project"), context.req.param("job"))),
    )
    .get("/projects/:project/pulls", async (context) =>
      context.json(
        await runningDaemon().ask(inProject.pulls.$get, {
          param: context.req.param(),
          query: { before: context.req.query("before"), limit: PULLS_PAGE },
        }),
      ),
    )
    .post("/jobs/:job/retry", async (context) =>
      context.json(await daemon().ask(ofJob.retry.$post, { param: context.req.param() })),
    )
    .post("/jobs/:job/clearance", async (context) =>
      context.json(await daemon().ask(ofJob.clearance.$post, { param: context.req.param() })),
    )
    .post("/runs/:run/clearance", async (context) => context.json(await clearRun(watched, context.req.param("run"))))
    .post("/answers", async (context) => {
      const refusals: string[] = [];
      for (const { runId, ...given } of checked(answers, await bodyOf(context)))
        await steer(RunHandle.find(runId), { type: "approve", ...given }).catch((error) =>
          refusals.push(messageOf(error)),
        );
      return context.json({ refusals });
    })
    .post("/jobs/:job/stop", async (context) =>
      context.json(
        await daemon().ask(ofJob.stop.$post, { param: context.req.param(), json: { reason: "stopped by the user" } }),
      ),
    )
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
    .get("/runs", async (context) => {
      const limit = checked(count, context.req.query("limit") ?? 50);
      return context.json(await runs.list((_location, at) => at < limit));
    })
    .get("/runs/:run", async (context) => {
      const reader = runs.reader(context.req.param("run"));
      await reader.read();
      const questions = await questionsOfRun(reader.location, reader.run);
      const version = sha256([reader.version, ...questions.map(({ id }) => id)].join());
      if (version === context.req.query("known")) return context.json(null);
      return context.json<RunReply>({ ...(await runReply(reader)), version, questions });
    })
    .get("/runs/:run/calls/:index/questions/:id", async (context) => {
      const { run, index, id } = context.req.param();
      return context.json(await questionReply(runs.reader(run), checked(count, index), id));
    })
    .get("/runs/:run/dismissals", async (context) => {
      const reader = runs.reader(context.req.param("run"));
      await reader.read();
      return context.json(await dismissedFindings(reader.location, reader.run, runningDaemon));
    })
    .post("/runs/:run/offer", async (context) =>
      context.json(await resumeOffer(RunHandle.find(context.req.param("run")))),
    )
    .get("/runs/:run/calls/:index", async (context) => {
      const reader = runs.reader(context.req.param("run"));
      await reader.read();
      return context.json(reader.detail(checked(z.coerce.number().int(), context.req.param("index")), MAX_TEXT_LENGTH));
    })
    .get("/runs/:run/calls/:index/change", async (context) => {
      const reader = runs.reader(context.req.param("run"));
      await reader.read();
      return context.json(await changeOf(reader.location, reader.run, checked(count, context.req.param("index"))));
    })
    .post("/runs/:run/findings/:finding/dismissals", async (context) => {
      const handle = RunHandle.find(context.req.param("run"));
      const { undo } = checked(z.object({ undo: z.boolean().optional() }), await bodyOf(context));
      return context.json(
        await dismissFinding(handle.location, await handle.read(), context.req.param("finding"), undo),
      );
    })
    .get("/runs/:run/calls/:index/transcript", async (context) => {
      const reader = runs.reader(context.req.param("run"));
      const { ended } = await reader.read();
      const index = checked(count, context.req.param("index"));
      const { prompt, denied } = reader.detail(index, MAX_TEXT_LENGTH);
      const call = reader.run.calls[index - 1] as CallState;
      const attempts = callTranscript(reader.location.dir, call);
      return context.json<TranscriptReply>({
        label: oneLine(call.description.label),
        isOver: ended || Boolean(call.result),
        prompt,
        denied,
        attempts,
      });
    })
    .post("/runs/:run/controls", async (context) => {
      const asked = checked(steering, await bodyOf(context));
      const { handle, message } = await steer(RunHandle.find(context.req.param("run")), asked);
      return context.json({ runId: handle.runId, message });
    });
}
