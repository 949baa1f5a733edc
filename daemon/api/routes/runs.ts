import { dirname } from "node:path";
import { type Context, Hono } from "hono";
import * as z from "zod";
import { type Control, checkRunId, checkShown, controlSchema, newestOfChain } from "../../../guest/journal/index.js";
import { DISMISSED_KEY, dismissedIn, withDismissed } from "../../../guest/reviews/index.js";
import type { ControlReply } from "../../../guest/supervisor/index.js";
import { UserError } from "../../../guest/support/index.js";
import { type MemoryStore, readState, updateState } from "../../../guest/workflow/index.js";
import { agentOf } from "../../compose/deployment.js";
import { secretsOfProject } from "../../gateway/command-env.js";
import { directRun } from "../../jobs/kinds/direct-run.js";
import { assignmentOf } from "../../jobs/kinds/kinds.js";
import { databaseMemory } from "../../jobs/requests/memory.js";
import { noteOf } from "../../jobs/steps/step.js";
import type { Services } from "../../projects/services.js";
import type { JobRow } from "../../store/jobs.js";
import { awaitedIn, isAside } from "../../store/phase.js";
import type { Store } from "../../store/store.js";
import { subjectOfJob } from "../../store/subjects.js";
import { originOf } from "../../workspaces/origin.js";
import { body, byOf, query } from "../respond.js";
import { closingText, jobView, questionView } from "../views.js";

const controlRequest = z.object({ control: controlSchema.optional() });
/** With `brief`, an ellipsis stands for each diff. */
const questionsQuery = z.object({ run: z.string().optional(), brief: z.literal("true").optional() });

const DEEDS: Partial<Record<Control["type"], string>> = {
  stop: "stopped",
  pause: "paused",
  "go-on": "resumed",
  "set-cap": "given another cap",
  "stop-call": "made to stop a call",
  "restart-call": "made to restart a call",
};

export interface RunReach extends ControlReply {
  /** Of a run that was set aside and is going to go on, the calls whose questions are open. */
  awaited?: number[];
  /** What follows from an answer, where the run does not simply go on. */
  note?: string;
}

function memoryOfRun(store: Store, { project, agent, run }: Record<"project" | "agent" | "run", string>): MemoryStore {
  const origin = originOf(store.runCode.sandboxOf({ project, agent, runId: run }));
  const { subject } = store.jobs.startedRun(project, agent, run) ?? {};
  return databaseMemory(store, { project: store.projects.known(project).name, agent, subject }, origin);
}

function noteAfterAnswer({ jobs, steps }: Store, jobId: string, wasAside: boolean): string | undefined {
  const how = [
    wasAside && `as ${noteOf(steps.inFlight(jobId)).runId}`,
    awaitedIn(jobs.phaseOf(jobId)) === "turn" && "once its scheduler's running job has ended",
  ].filter(Boolean);
  return how.length > 0 ? `It goes on ${how.join(", ")}.` : undefined;
}

/** Tells whether a job is about to resume this run, which it has set aside. */
function isSetAside({ steps }: Store, job: JobRow, runId: string, dir: string): boolean {
  if (job.completed_at !== null || noteOf(steps.inFlight(job.id)).resumeFrom !== runId) return false;
  return isAside(job.phase) || newestOfChain(dir) === dir;
}

/** Runs in sandboxes: starting one directly, and reaching a live one. Their journals are read from the home. */
export function runRoutes({ home, store, jobs, sandboxes }: Services) {
  const noteDeed = (context: Context, what: string): void => {
    const { project = "", agent = "", run = "" } = context.req.param();
    const job = store.jobs.startedRun(project, agent, run);
    if (job) store.jobs.noteDeed(job.id, what, byOf(context));
  };
  return new Hono()
    .get("/questions", query(questionsQuery), (context) => {
      const { run, brief } = context.req.valid("query");
      const open = store.questions.open(run).map((one) => (brief ? { ...one, detail: one.detail && "…" } : one));
      return context.json({ questions: open.map(questionView) });
    })
    .get("/questions/:id", (context) => {
      const question = store.questions.find(Number(context.req.param("id")));
      if (!question) throw new UserError("there is no such question");
      const secrets = secretsOfProject(store.projects.known(question.project));
      return context.json({ ...questionView(question), closing: closingText(question, secrets) });
    })
    .post("/projects/:project/agents/:agent/runs", body(directRun), (context) => {
      const order = context.req.valid("json");
      const { project, agent } = context.req.param();
      const deployment = store.projects.active(project);
      agentOf(deployment, agent);
      // A resume goes back to the run's own files and sandbox. Its journal is a guest's word, so the store is asked.
      const earlier = order.resume && store.jobs.startedRun(project, agent, order.resume.runId);
      const before = earlier && assignmentOf(earlier);
      if (before?.kind === "workflow") order.from ??= before.order.from;
      const trigger = deployment.triggers[agent]?.find(({ id }) => id === earlier?.trigger_id);
      const mock = order.options.mock ?? (order.resume?.inherit && earlier ? earlier.mock === 1 : undefined);

      const maxCost = order.options.maxCost ?? (earlier && store.ledger.givenCap(earlier.id));
      const subject = earlier && subjectOfJob(earlier);
      const job = jobs.invoke({ deployment, agent, trigger, mock, subject }, { kind: "workflow", order });
      store.ledger.giveCap(job.id, maxCost);
      store.jobs.noteDeed(job.id, order.resume ? `${order.resume.runId} was resumed` : "started", byOf(context));
      return context.json(jobView(store, job));
    })
    .post("/projects/:project/agents/:agent/runs/:run/fetched", (context) => {
      const { project, agent, run } = context.req.param();
      store.runCode.markCollected({ project, agent, runId: run });
      return context.json({});
    })
    .get("/projects/:project/agents/:agent/runs/:run/dismissals", async (context) => {
      const text = await readState(memoryOfRun(store, context.req.param()), DISMISSED_KEY);
      return context.json({ dismissed: dismissedIn(text) });
    })
    .post(
      "/projects/:project/agents/:agent/runs/:run/dismissals",
      body(z.object({ finding: z.string().max(100), undo: z.boolean().optional() })),
      async (context) => {
        const { finding, undo } = context.req.valid("json");
        const memory = memoryOfRun(store, context.req.param());
        await updateState(memory, DISMISSED_KEY, (before) => withDismissed(before, finding, undo));
        noteDeed(context, `the finding ${finding} was ${undo ? "restored" : "dismissed"}`);
        return context.json({});
      },
    )
    .post("/projects/:project/agents/:agent/runs/:run/control", body(controlRequest), async (context) => {
      const { control } = context.req.valid("json");
      const { project, agent, run } = context.req.param();
      checkRunId(run);
      const held = store.questions.open(run).filter((one) => one.project === project && one.agent === agent);
      const question = held.find(({ call }) => control?.type === "approve" && call === control.call);
      if (question && control?.type === "approve") {
        checkShown(String(question.id), control.shown);
        jobs.questions.answer(question, control.answer, byOf(context), control.words);
        const wasAside = isAside(store.jobs.phaseOf(question.job_id));
        jobs.dispatch();
        return context.json<RunReach>({ live: true, note: noteAfterAnswer(store, question.job_id, wasAside) });
      }
      if (control?.type === "approve") control.by = byOf(context);
      if (control && control.type !== "approve") noteDeed(context, `${run} was ${DEEDS[control.type] ?? "steered"}`);
      const waiter = store.jobs.startedRun(project, agent, run);
      if (waiter && isSetAside(store, waiter, run, home.runDirOf({ project, agent }, run))) {
        if (control?.type === "stop") await jobs.stop(waiter.id, "stopped by the user");
        else if (control)
          throw new UserError(
            held.length > 0
              ? `${run} is waiting for an answer: answer it, or stop it`
              : `${run} is about to go on as a new run`,
          );
        return context.json<RunReach>({ live: control !== undefined, awaited: held.map(({ call }) => call) });
      }
      if (waiter && control?.type === "set-cap") store.ledger.giveCap(waiter.id, control.maxCost);
      // The engines of an agent listen where all its sandboxes can reach them, so any one will do.
      const supervisor = await sandboxes.anySupervisorOf(project, dirname(home.runDirOf({ project, agent }, run)));
      return context.json<RunReach>(supervisor ? await supervisor.controlRun(run, control) : { live: false });
    });
}
