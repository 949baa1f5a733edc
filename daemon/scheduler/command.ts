import { mkdirSync, writeFileSync } from "node:fs";
import { join, posix } from "node:path";
import { ID } from "../../guest/journal/location.js";
import type { Command, CommandEnd } from "../../guest/supervisor/protocol.js";
import { SANDBOX_ENV, SYSTEM_PROMPT_FILE } from "../../guest/support/environment.js";
import { UserError } from "../../guest/support/errors.js";
import { type Output, OutputCollector } from "../../guest/support/output.js";
import { agentOf, declaredEnvOf } from "../deployment.js";
import { accessEnvOf } from "../gateway/command-env.js";
import { withoutCredentials } from "../gateway/credentials.js";
import { shortId } from "../ids.js";
import type { Lease } from "../sandbox/sandboxes.js";
import type { Job } from "./job.js";

export interface JobCommand extends Partial<Command> {
  maxOutputBytes: number;
}

export interface CommandResult {
  cellId: string;
  exitCode: number;
  output: Output;
}

// How long a stopped job waits to hear that its command has ended.
const STOP_WAIT_MS = 15_000;

/** Runs a command of a job in a sandbox, to its end. An exit code is a result; a timeout or a lost sandbox throws. */
export async function runCommand(
  job: Job,
  lease: Lease,
  { maxOutputBytes, ...given }: JobCommand,
): Promise<CommandResult> {
  job.signal.throwIfAborted();
  const { supervisor } = lease;
  const cellId = job.nextCommandId();
  const output = new OutputCollector(maxOutputBytes);
  let giveUp: NodeJS.Timeout | undefined;
  const kill = (): void => {
    giveUp = setTimeout(() => supervisor.close(), STOP_WAIT_MS);
    supervisor.kill(cellId).catch(() => supervisor.close());
  };

  let end: CommandEnd | undefined;
  try {
    await supervisor.start(cellId, commandFor(job, lease, given));
    if (job.signal.aborted) kill();
    job.signal.addEventListener("abort", kill);
    for await (const frame of supervisor.follow(cellId)) {
      if ("end" in frame) end = frame.end;
      else if ("text" in frame) output.add(frame.stream, frame.text);
      else if (ID.test(frame.runId)) job.noteRun(frame.runId, lease.id);
      if (end) break;
    }
  } catch {
    // The driver knows more than the broken channel does, and is asked below.
  } finally {
    job.signal.removeEventListener("abort", kill);
    clearTimeout(giveUp);
  }
  await supervisor.forget(cellId).catch(() => undefined);

  job.signal.throwIfAborted();
  if (!end)
    throw new UserError(`sandbox ${shortId(lease.id)} was lost while a command ran: ${await lease.explainLoss()}`, 1);
  if (end.startError) throw new UserError(`the command could not be started: ${end.startError}`, 1);
  if (end.timedOut) throw new UserError(`the command did not finish within ${given.timeoutMs} ms, and was stopped`, 1);
  return { cellId, exitCode: end.exitCode, output: output.result(end.overflowed === true) };
}

function commandFor({ deployment, row, store }: Job, { paths }: Lease, given: Partial<Command>): Command {
  const { defaultModel } = deployment.settings;
  return {
    ...given,
    cwd: posix.resolve(paths.workspace, given.cwd ?? "."),
    env: {
      ...(defaultModel && { LLM_MODEL: defaultModel }),
      ...withoutCredentials({ ...declaredEnvOf(deployment, row.agent), ...given.env }),
      ...accessEnvOf(store, deployment, row.agent, given.env),
      [SANDBOX_ENV.jobId]: row.id,
      ...(row.mock && { [SANDBOX_ENV.mock]: "1" }),
    },
    files: {
      ...given.files,
      [posix.join(paths.stateRoot, SYSTEM_PROMPT_FILE)]: agentOf(deployment, row.agent).system_prompt ?? "",
    },
  };
}

/** Keeps a command's request and result in the job's folder. Returns the paths, by what they hold. */
export function writeArtifacts(job: Job, cellId: string, request: object, result: Output): Record<string, string> {
  const dir = join(job.dir, cellId);
  mkdirSync(dir, { recursive: true });
  const { stdout, stderr, output, ...rest } = result;
  const texts = {
    "stdout.txt": stdout,
    "stderr.txt": stderr,
    "output.txt": output,
    "request.json": JSON.stringify(request),
    "result.json": JSON.stringify(rest),
  };
  for (const [name, text] of Object.entries(texts)) writeFileSync(join(dir, name), job.secrets.mask(text));
  return Object.fromEntries(Object.keys(texts).map((name) => [name.split(".")[0], join(dir, name)]));
}
