import { posix } from "node:path";
import { checkRunId } from "../../../guest/journal/index.js";
import { BUILT_IN_NAMES } from "../../../guest/reviews/index.js";
import { engineLaunch, replyText } from "../../../guest/start/index.js";
import type { Command } from "../../../guest/supervisor/index.js";
import type { Json } from "../../../guest/support/index.js";
import { isObject } from "../../../guest/support/index.js";
import type { ResumeRequest, RunRequest } from "../../../guest/workflow/index.js";
import { withAgentDefaults } from "../../compose/deployment.js";
import { runOptionsIn } from "../../compose/run-options.js";
import type { WorkflowEntry } from "../../compose/schema.js";
import type { GuestPaths } from "../../sandbox/driver.js";
import type { Job } from "../job.js";
import { runRowOf } from "../job.js";
import type { SandboxChoice } from "../job-sandboxes.js";
import { hostEngineOf, usesWorkers } from "./host-engine.js";
import { ownSandboxOf } from "./own-code.js";
import { completeRun } from "./run.js";
import type { Step } from "./step.js";

const KEPT_OUTPUT_BYTES = 16_384;

export interface WorkflowInput {
  args?: Json;
  resumeRunId?: string;
  /** This is set where a script started the run, whose other steps work in that sandbox too. */
  choice?: SandboxChoice;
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
export interface SandboxRun extends Omit<RunRequest, "runId" | "workspace" | "stateRoot"> {
  folder?: string;
  files: Record<string, string>;
}

/** A file that `up` did not read is looked for in the sandbox. */
export function runWorkflowStep(step: Step, workflow: WorkflowEntry, input: WorkflowInput): Promise<Json> {
  const options = withAgentDefaults(step.job.agent, runOptionsIn(workflow));
  const resume = input.resumeRunId ? { runId: input.resumeRunId } : undefined;
  const { files } = step.job.deployment;
  return runInSandbox(step, { file: posix.normalize(workflow.file), files, args: input.args, options, resume }, input);
}

/** Tells a resume that the daemon chose its sandbox. A mounted workspace is the user's own, and is never ours to restore. */
export function onOwnCode({ agent }: Job, resume: ResumeRequest | undefined): ResumeRequest | undefined {
  return resume && agent.workspace?.mode !== "mount" ? { ...resume, code: "own" } : resume;
}

export async function runInSandbox(
  step: Step,
  given: SandboxRun,
  { choice, env, timeoutMs }: WorkflowInput,
): Promise<Json> {
  const { job } = step;
  const host = usesWorkers(job) && given.options.executor !== "local" ? hostEngineOf(job) : undefined;
  const usual = { ...choice, onHost: host !== undefined };
  const { runId, run, result, sandboxId } = await completeRun(step, (id, byDaemon) => {
    const asked = byDaemon ? { ...byDaemon, inherit: given.resume?.inherit } : given.resume;
    const goesBack = asked && !choice && asked.code !== "latest" && asked.reuse !== "none";
    const own = goesBack ? ownSandboxOf(step, asked.runId, usual) : undefined;
    const resume = own ? onOwnCode(job, asked) : asked;
    return {
      choice: own ?? usual,
      shown: `workflow ${given.file ?? given.resume?.runId}`,
      maxOutputBytes: KEPT_OUTPUT_BYTES,
      make(paths) {
        const maxCost = job.store.ledger.givenCap(job.row.id) ?? given.options.maxCost;
        const options = { ...given.options, maxCost, ...host?.options };
        const command = engineCommand({ ...given, resume, options }, id, paths, host ? undefined : paths.guest);
        return { ...command, env: { ...env, ...host?.env }, timeoutMs };
      },
    };
  });
  step.job.transcribe(runId, { stream: "stdout", text: `${replyText(result)}\n`, sandbox_id: sandboxId });
  const { agent_count: agentCount, cached_count: cachedCount, failed_count: failedCount } = runRowOf(runId, run);
  return { runId, status: run.status, agentCount, cachedCount, failedCount, result };
}

/** With no `guest`, this runs the installed package's engine: only from there do Temporal's packages resolve. */
export function engineCommand(
  { folder = "project", files, ...given }: SandboxRun,
  runId: string,
  paths: GuestPaths,
  guest?: string,
  program?: string,
): Partial<Command> {
  const { workspace, stateRoot, runtimeRoot } = paths;
  // The project's own folder is never mounted: its .env holds the keys. Its workflow files are sent instead.
  const sentDir = posix.join(runtimeRoot, folder);
  const inGuest = (name: string): string => posix.join(sentDir, name.replaceAll("../", "__/"));
  // A built-in workflow is never looked for in the workspace, which may be the very thing under review.
  const isSent = !given.file || Object.hasOwn(files, given.file) || BUILT_IN_NAMES.includes(given.file);
  const file = given.file && (isSent ? inGuest(given.file) : posix.resolve(workspace, given.file));
  const options = { ...given.options, projectDir: isSent ? sentDir : workspace };
  return {
    ...engineLaunch({ ...given, runId, file, workspace, stateRoot, options }, guest, program),
    files: Object.fromEntries(Object.entries(files).map(([name, text]) => [inGuest(name), text])),
  };
}
