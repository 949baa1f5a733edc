import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import type { RunOptions } from "../../guest/journal/events.js";
import { checkRunId, JOURNAL_FILE } from "../../guest/journal/location.js";
import { readRun } from "../../guest/journal/reader.js";
import { loadValue } from "../../guest/journal/values.js";
import { UserError } from "../../guest/support/errors.js";
import { isObject, type Json } from "../../guest/support/json.js";
import { MB } from "../../guest/support/text.js";
import { newRunId, type RunRequest } from "../../guest/workflow/request.js";
import type { WorkflowSpec } from "../compose/schema.js";
import { agentOf } from "../deployment.js";
import type { RunOrder } from "../runs/run-order.js";
import { runCommand } from "./command.js";
import { type Job, runRowOf } from "./job.js";
import { filesOfOrder } from "./ordered-run.js";

const ONE_AGENT = 'export const meta = { name: "prompt", description: "One agent turn" };\nreturn await agent(args);';
const KEPT_OUTPUT_BYTES = 16 * MB;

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

/** A run whose `file` is still a path among `files`. They are sent into `folder`, below the sandbox's runtime root. */
interface SandboxRun extends Omit<RunRequest, "workspace" | "stateRoot"> {
  folder?: string;
  files?: Record<string, string>;
}

/** The agent's model is a name of the agent's provider, and means nothing to another. */
function withAgentDefaults({ deployment, row }: Job, options: RunOptions): RunOptions {
  const agent = agentOf(deployment, row.agent);
  const provider = options.provider ?? agent.provider;
  return { ...options, provider, model: options.model ?? ((provider === agent.provider && agent.model) || undefined) };
}

export function runWorkflowJob(job: Job, workflow: WorkflowSpec): Promise<Json> {
  const { payload } = job.row;
  const { args, resumeRunId } = splitPayload(payload === null ? undefined : JSON.parse(payload), workflow.args);
  const options = withAgentDefaults(job, {
    provider: workflow.provider,
    model: workflow.model,
    dialect: workflow.dialect,
    concurrency: workflow.concurrency,
    tokenBudget: workflow.token_budget,
    maxAgentCalls: workflow.max_agent_calls,
    failFast: workflow.fail_fast,
  });
  const resume = resumeRunId ? { runId: resumeRunId } : undefined;
  return runInSandbox(job, { runId: newRunId(), file: workflow.file, args, options, resume });
}

/** A trigger's prompt is a workflow of one call, and so has a journal like any other. */
export function runPromptJob(job: Job, prompt: string): Promise<Json> {
  return runInSandbox(job, { runId: newRunId(), source: ONE_AGENT, args: prompt, options: withAgentDefaults(job, {}) });
}

export async function runOrderedJob(job: Job, order: RunOrder): Promise<Json> {
  const { runId, args, resume } = order;
  const options = resume?.inherit ? order.options : withAgentDefaults(job, order.options);
  return runInSandbox(job, { runId, args, options, resume, ...(await filesOfOrder(order)) });
}

async function runInSandbox(
  job: Job,
  { folder = "project", files = job.deployment.files, ...given }: SandboxRun,
): Promise<Json> {
  const lease = await job.sandbox();
  const { workspace, stateRoot, runtimeRoot, guest } = lease.paths;
  const projectDir = posix.join(runtimeRoot, folder);
  const inGuest = (name: string): string => posix.join(projectDir, name.replaceAll("../", "__/"));
  const file = given.file && inGuest(given.file);
  const request: RunRequest = { ...given, file, workspace, stateRoot, options: { ...given.options, projectDir } };
  const { exitCode, output } = await runCommand(job, lease, {
    argv: ["node", posix.join(guest, "engine.js")],
    stdin: JSON.stringify(request),
    files: Object.fromEntries(Object.entries(files).map(([name, text]) => [inGuest(name), text])),
    maxOutputBytes: KEPT_OUTPUT_BYTES,
  });
  if (request.resume?.dryRun && exitCode === 0) return JSON.parse(output.stdout);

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
