import { ID } from "../../../guest/journal/index.js";
import type { Command, CommandEnd } from "../../../guest/supervisor/index.js";
import type { Output } from "../../../guest/support/index.js";
import {
  EXIT,
  OutputCollector,
  type Secrets,
  sandboxVariables,
  shellQuote,
  UserError,
} from "../../../guest/support/index.js";
import { agentCommand } from "../../sandbox/agent-command.js";
import type { GuestPaths, Loss } from "../../sandbox/driver.js";
import type { Lease } from "../../sandbox/lease.js";
import { newId, shortId } from "../../support/ids.js";
import type { Job } from "../job.js";
import type { SandboxChoice } from "../job-sandboxes.js";
import type { Step } from "./step.js";

export interface JobCommand {
  choice: SandboxChoice;
  /** What the job's transcript says was asked. */
  shown: string;
  maxOutputBytes: number;
  /** How much the transcript keeps, if that is more. */
  maxTranscriptBytes?: number;
  make(paths: GuestPaths): Partial<Command>;
}

export interface CommandResult {
  cellId: string;
  sandboxId: string;
  exitCode: number;
  /** The signal that killed it. */
  signal?: string;
  output: Output;
  /** The kernel killed one of the sandbox's processes meanwhile. */
  outOfMemory: boolean;
}

/** The command went with its sandbox, and how far it had come is unknown. */
export class SandboxLost extends UserError {}

// A channel that keeps breaking so soon after it was made is not worth making again.
const BRIEF_MS = 10_000;
const MAX_BRIEF_CHANNELS = 5;

/**
 * Runs a step's command in a sandbox, to its end, or goes back to the one that the step's note names.
 * An exit code is a result; a timeout, a lost sandbox or a lack of memory throws.
 */
export async function runCommand(step: Step, given: JobCommand): Promise<CommandResult> {
  const { job } = step;
  job.signal.throwIfAborted();
  let lease: Lease | undefined;
  let { command } = step.note;
  if (!command) {
    lease = await step.sandboxes.acquire(given.choice);
    command = { id: newId().slice(0, 24), sandboxId: lease.id, boot: lease.supervisor.boot };
    step.save({ ...step.note, command });
  }
  const { id: cellId, sandboxId, boot } = command;
  job.transcribe(`${job.row.attempt}.${step.seq}`, { stream: "prompt", text: given.shown, sandbox_id: sandboxId });
  step.afterAnswer(async () => lease?.supervisor.forget(cellId).catch(() => undefined));

  const follower = new Follower(job, cellId, given);
  for (let briefChannels = 0; !follower.end; ) {
    if (briefChannels === MAX_BRIEF_CHANNELS)
      throw lossOf(job, sandboxId, { why: "its supervisor does not answer as it should" });
    if (!lease?.supervisor.isOpen) {
      const found = await step.sandboxes.rejoin(sandboxId);
      if ("why" in found) throw lossOf(job, sandboxId, found);
      if (found.supervisor.boot !== boot) throw lossOf(job, sandboxId, { why: "it was started afresh" });
      lease = found;
    }
    const since = performance.now();
    await follower.follow(lease);
    job.signal.throwIfAborted();
    // Its output could not be stored. The command has gone on, and is followed from where that began.
    if (!follower.end && (await job.untilRoom())) continue;
    briefChannels = performance.now() - since < BRIEF_MS ? briefChannels + 1 : 0;
  }

  const { exitCode, signal, startError, timedOut, shutDown, overflowed, outOfMemory = false } = follower.end;
  if (shutDown) throw lossOf(job, sandboxId, { why: "it was stopped" });
  if (outOfMemory && exitCode !== 0) throw outOfMemoryError(job, sandboxId);
  if (startError) throw new UserError(`the command could not be started: ${startError}`, EXIT.failed);
  if (timedOut)
    throw new UserError(`the command did not finish within ${follower.timeoutMs} ms, and was stopped`, EXIT.failed);
  return { cellId, sandboxId, exitCode, signal, outOfMemory, output: follower.output.result(overflowed === true) };
}

export function outOfMemoryError({ agent }: Job, sandboxId: string): UserError {
  const limit = agent.resources?.memory;
  const which = limit
    ? `its limit is ${limit} (resources.memory)`
    : "it has no limit of its own, so the machine had no more";
  return new UserError(`sandbox ${shortId(sandboxId)} ran out of memory: ${which}`, EXIT.failed);
}

function lossOf(job: Job, sandboxId: string, { why, outOfMemory }: Loss): UserError {
  if (outOfMemory) return outOfMemoryError(job, sandboxId);
  return new SandboxLost(`sandbox ${shortId(sandboxId)} was lost while a command ran: ${why}`, EXIT.failed);
}

/** Reads one command's frames, over as many channels as that takes. */
class Follower {
  readonly output: OutputCollector;
  end?: CommandEnd;
  timeoutMs?: number;
  private frameCount = 0;
  /** The masked text of a frame that could not be stored, and so will come again. */
  private unstored?: string;
  private transcriptRoom: number;
  /** These mask a command whose output comes unmasked. A secret may be split between frames. */
  private masks?: Record<"stdout" | "stderr", ReturnType<Secrets["stream"]>>;

  constructor(
    private readonly job: Job,
    private readonly cellId: string,
    private readonly given: JobCommand,
  ) {
    this.output = new OutputCollector(given.maxOutputBytes);
    this.transcriptRoom = given.maxTranscriptBytes ?? given.maxOutputBytes;
  }

  /** Starts the command, unless the supervisor has it already. Resolves when it has ended, or the channel has. */
  async follow(lease: Lease): Promise<void> {
    const { id: sandboxId, supervisor, paths } = lease;
    const { job, cellId } = this;
    const command = commandFor(job, lease, this.given.make(paths));
    this.timeoutMs = command.timeoutMs;
    if (command.unmasked) this.masks ??= { stdout: job.secrets.stream(), stderr: job.secrets.stream() };
    try {
      const end = await supervisor.run(cellId, command, {
        signal: job.signal,
        graceMs: () => job.stopping?.graceMs,
        from: this.frameCount,
        onStarted() {
          job.input = (data) => supervisor.input(cellId, data);
        },
        onText: (stream, text) => {
          this.keep(stream, text, sandboxId);
          this.frameCount++;
        },
        onRun: (runId) => {
          if (ID.test(runId)) job.noteRun(runId, sandboxId);
          this.frameCount++;
        },
      });
      this.close(end, sandboxId);
    } catch {
      supervisor.close(); // The driver knows more than the broken channel does, and the caller asks it.
    } finally {
      job.input = undefined;
    }
  }

  private close(end: CommandEnd, sandbox_id: string): void {
    for (const stream of ["stdout", "stderr"] as const) {
      const text = this.masks?.[stream].end();
      if (text && this.transcriptRoom > 0)
        this.job.transcribe(`${this.cellId}.${stream}`, { stream, text, sandbox_id });
    }
    this.end = end;
  }

  private keep(stream: "stdout" | "stderr", text: string, sandbox_id: string): void {
    const key = `${this.cellId}.${this.frameCount}`;
    if (this.transcriptRoom > 0) {
      this.unstored ??= this.masks?.[stream].push(text) ?? text;
      if (this.unstored) this.job.transcribe(key, { stream, text: this.unstored, sandbox_id });
      this.unstored = undefined;
      this.transcriptRoom -= Buffer.byteLength(text);
    } else {
      const notice = "\n[agent-compose: the rest of this output was not kept]\n";
      this.job.transcribe(`${this.cellId}.cut`, { stream: "stderr", text: notice, sandbox_id });
    }
    this.output.add(stream, text);
  }
}

export function commandFor(job: Job, lease: Lease, given: Partial<Command>): Command {
  const { id, agent, mock } = job.row;
  const allowFailures = job.agent.scheduler?.allow_failures?.toString();
  const env = { ...given.env, ...sandboxVariables({ jobId: id, isRehearsal: mock === 1, allowFailures }) };
  return agentCommand({ store: job.store, deployment: job.deployment, agent, secrets: job.scriptSecrets }, lease, {
    ...given,
    env,
  });
}

export function commandText({ script, argv }: { script?: string; argv?: string[] }): string {
  return script ?? argv?.map(shellQuote).join(" ") ?? "";
}
