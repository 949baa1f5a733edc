import { posix } from "node:path";
import { checkRunId } from "../../guest/journal/location.js";
import type { Command } from "../../guest/supervisor/protocol.js";
import { UserError } from "../../guest/support/errors.js";
import { isObject, type Json } from "../../guest/support/json.js";
import { MB } from "../../guest/support/text.js";
import { replyText } from "../../guest/turn/turn.js";
import type { RunRequest } from "../../guest/workflow/request.js";
import type { WorkflowSpec } from "../compose/schema.js";
import { withAgentDefaults } from "../deployment.js";
import type { RunOrder } from "../runs/run-order.js";
import type { GuestPaths } from "../sandbox/driver.js";
import type { Call } from "./calls.js";
import { runCommand } from "./command.js";
import { hostEngineOf } from "./host-engine.js";
import { runRowOf } from "./job.js";
import type { Place } from "./job-sandboxes.js";
import { filesOfOrder } from "./ordered-run.js";
import { completeRun } from "./run-call.js";

const KEPT_OUTPUT_BYTES = 16_384;

export interface WorkflowInput {
  args?: Json;
  resumeRunId?: string;
  place?: Place;
  env?: Record<string, string>;
  timeoutMs?: number;
}

/**
 * A payload is the run's `args`. Where both are objects, it is laid over the file's own `args`.
 * Only in one that was given by hand does `resumeRunId` name a run: an event's sender has no say in that.
 */
export function splitPayload(payload: Json | undefined, declared: Json | undefined, byHand: boolean): WorkflowInput {
  if (!isObject(payload)) return { args: payload === undefined ? declared : payload };
  const { resumeRunId, ...rest } = payload;
  const own = byHand ? rest : payload;
  const resumed = byHand && resumeRunId ? String(resumeRunId) : undefined;
  if (resumed) checkRunId(resumeRunId);
  // With nothing but an id, the resume keeps the args that the run had.
  if (resumed && Object.keys(own).length === 0) return { resumeRunId: resumed };
  return { args: isObject(declared) ? { ...declared, ...own } : own, resumeRunId: resumed };
}

/** A run whose `file` is still a path among `files`. They are sent into `folder`, below the sandbox's runtime root. */
interface SandboxRun extends Omit<RunRequest, "runId" | "workspace" | "stateRoot"> {
  folder?: string;
  files: Record<string, string>;
}

/** A file that `up` did not read is looked for in the sandbox. */
export function runWorkflowCall(call: Call, workflow: WorkflowSpec, input: WorkflowInput): Promise<Json> {
  const options = withAgentDefaults(call.job.agent, {
    provider: workflow.provider,
    model: workflow.model,
    dialect: workflow.dialect,
    concurrency: workflow.concurrency,
    tokenBudget: workflow.token_budget,
    maxAgentCalls: workflow.max_agent_calls,
    failFast: workflow.fail_fast,
  });
  const resume = input.resumeRunId ? { runId: input.resumeRunId } : undefined;
  const { files } = call.job.deployment;
  return runInSandbox(call, { file: posix.normalize(workflow.file), files, args: input.args, options, resume }, input);
}

export async function runOrderedCall(call: Call, order: RunOrder): Promise<Json> {
  const { runId, args, resume } = order;
  const options = resume?.inherit ? order.options : withAgentDefaults(call.job.agent, order.options);
  const run: SandboxRun = { args, options, resume, files: call.job.deployment.files, ...(await filesOfOrder(order)) };
  if (!resume?.dryRun) {
    if (!call.note.runId && !call.note.losses) call.save({ runId });
    return runInSandbox(call, run, {});
  }
  const make = (paths: GuestPaths): Partial<Command> => engineCommand(run, runId, paths);
  const { exitCode, output } = await runCommand(call, { place: {}, shown: "a dry run", maxOutputBytes: 16 * MB, make });
  if (exitCode !== 0) throw new UserError(output.stderr.trim() || `its engine ended with code ${exitCode}`, 1);
  return JSON.parse(output.stdout);
}

async function runInSandbox(
  call: Call,
  given: SandboxRun,
  { place = {}, env, timeoutMs }: WorkflowInput,
): Promise<Json> {
  const onHost = call.job.deployment.spec.executor !== undefined && given.options.executor !== "local";
  const { runId, run, result, sandboxId } = await completeRun(call, {
    place: { ...place, onHost },
    shown: `workflow ${given.file ?? given.resume?.runId}`,
    maxOutputBytes: KEPT_OUTPUT_BYTES,
    make(paths, id, resumeFrom) {
      const resume = resumeFrom ? { runId: resumeFrom, inherit: given.resume?.inherit } : given.resume;
      const host = onHost ? hostEngineOf(call.job) : undefined;
      const command = engineCommand({ ...given, resume, options: { ...given.options, ...host?.options } }, id, paths);
      return { ...command, argv: host?.argv ?? command.argv, env: { ...env, ...host?.env }, timeoutMs };
    },
  });
  call.job.transcribe(runId, { stream: "stdout", text: `${replyText(result)}\n`, sandbox_id: sandboxId });
  const { agent_count: agentCount, cached_count: cachedCount, failed_count: failedCount } = runRowOf(runId, run);
  return { runId, status: run.status, agentCount, cachedCount, failedCount, result };
}

function engineCommand(
  { folder = "project", files, ...given }: SandboxRun,
  runId: string,
  paths: GuestPaths,
): Partial<Command> {
  const { workspace, stateRoot, runtimeRoot, guest } = paths;
  // The project's own folder is never mounted: its .env holds the keys. Its workflow files are sent instead.
  const sentDir = posix.join(runtimeRoot, folder);
  const inGuest = (name: string): string => posix.join(sentDir, name.replaceAll("../", "__/"));
  const isSent = !given.file || Object.hasOwn(files, given.file);
  const file = given.file && (isSent ? inGuest(given.file) : posix.resolve(workspace, given.file));
  const options = { ...given.options, projectDir: isSent ? sentDir : workspace };
  const request: RunRequest = { ...given, runId, file, workspace, stateRoot, options };
  return {
    argv: ["node", posix.join(guest, "engine.cjs")],
    stdin: JSON.stringify(request),
    files: Object.fromEntries(Object.entries(files).map(([name, text]) => [inGuest(name), text])),
  };
}
