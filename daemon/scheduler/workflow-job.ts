import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { checkRunId, JOURNAL_FILE } from "../../guest/journal/location.js";
import { readRun } from "../../guest/journal/reader.js";
import { loadValue } from "../../guest/journal/values.js";
import { UserError } from "../../guest/support/errors.js";
import { isObject, type Json } from "../../guest/support/json.js";
import { newRunId, type RunRequest } from "../../guest/workflow/request.js";
import type { WorkflowSpec } from "../compose/schema.js";
import { agentOf } from "../deployment.js";
import { runCommand } from "./command.js";
import { type Job, runRowOf } from "./job.js";

const ONE_AGENT = 'export const meta = { name: "prompt", description: "One agent turn" };\nreturn await agent(args);';
const KEPT_OUTPUT_BYTES = 16_384;

/** A payload is the run's `args`, less `resumeRunId`. Where both are objects, it is laid over the file's own `args`. */
export function splitPayload(
  payload: Json | undefined,
  declared: Json | undefined,
): { args?: Json; resumeRunId?: string } {
  if (!isObject(payload)) return { args: payload === undefined ? declared : payload };
  const { resumeRunId, ...own } = payload;
  if (resumeRunId) checkRunId(resumeRunId);
  const resumed = resumeRunId ? String(resumeRunId) : undefined;
  // With nothing but an id, the resume keeps the args that the run had.
  if (resumed && Object.keys(own).length === 0) return { resumeRunId: resumed };
  return { args: isObject(declared) ? { ...declared, ...own } : own, resumeRunId: resumed };
}

export function runWorkflowJob(job: Job, workflow: WorkflowSpec): Promise<Json> {
  const { payload } = job.row;
  return runInSandbox(job, workflow, splitPayload(payload === null ? undefined : JSON.parse(payload), workflow.args));
}

/** A trigger's prompt is a workflow of one call, and so has a journal like any other. */
export function runPromptJob(job: Job, prompt: string): Promise<Json> {
  return runInSandbox(job, undefined, { args: prompt });
}

async function runInSandbox(
  job: Job,
  workflow: WorkflowSpec | undefined,
  input: { args?: Json; resumeRunId?: string },
): Promise<Json> {
  const { deployment } = job;
  const agent = agentOf(deployment, job.row.agent);
  const lease = await job.sandbox();
  const { paths } = lease;
  // The project's own folder is never mounted: its .env holds the keys. Its workflow files are sent instead.
  const inGuest = (name: string): string => posix.join(paths.runtimeRoot, "project", name.replaceAll("../", "__/"));
  const provider = workflow?.provider ?? agent.provider;
  const request: RunRequest = {
    runId: newRunId(),
    ...(workflow ? { file: inGuest(workflow.file) } : { source: ONE_AGENT }),
    args: input.args,
    workspace: paths.workspace,
    stateRoot: paths.stateRoot,
    resume: input.resumeRunId ? { runId: input.resumeRunId } : undefined,
    options: {
      provider,
      model: workflow?.model ?? ((provider === agent.provider && agent.model) || undefined),
      dialect: workflow?.dialect,
      concurrency: workflow?.concurrency,
      tokenBudget: workflow?.token_budget,
      maxAgentCalls: workflow?.max_agent_calls,
      failFast: workflow?.fail_fast,
    },
  };
  const { exitCode, output } = await runCommand(job, lease, {
    argv: ["node", posix.join(paths.guest, "engine.js")],
    stdin: JSON.stringify(request),
    files: Object.fromEntries(Object.entries(deployment.files).map(([name, text]) => [inGuest(name), text])),
    maxOutputBytes: KEPT_OUTPUT_BYTES,
  });

  const { runId } = request;
  const runDir = job.runDirOf(runId);
  const died = output.stderr.trim() || `its engine ended with code ${exitCode}`;
  if (!existsSync(join(runDir, JOURNAL_FILE))) throw new UserError(died, 1);
  const run = readRun(runDir);
  if (run.status !== "completed" || !run.result)
    throw new UserError(`${runId} did not complete: ${run.error?.message ?? died}`, 1);
  const { agent_count: agentCount, cached_count: cachedCount, failed_count: failedCount } = runRowOf(runId, run);
  return { runId, status: run.status, agentCount, cachedCount, failedCount, result: loadValue(runDir, run.result) };
}
