// Decides what a step does once its engine's command has ended. `run.ts` carries that out.

import { hasEnded, type RunState } from "../../../guest/journal/index.js";
import type { CommandResult } from "./command.js";

const MAX_LOSSES = 5;
const STEADY_MS = 60_000;

export interface EngineEnd {
  runId: string;
  /** This is absent if the engine never began a journal. */
  run?: RunState;
  /** This is an error if the command was lost with its sandbox. */
  command: Pick<CommandResult, "output" | "exitCode" | "signal" | "outOfMemory"> | Error;
  wasDiskFull: boolean;
  /** The job still waits for a person, or for its turn after that. */
  isWaiting: boolean;
  /** How many of the step's runs in a row were lost before this one. */
  losses: number;
}

export type NextMove =
  | { kind: "done" | "set-aside" | "out-of-memory" }
  | { kind: "fail"; why: string }
  | { kind: "resume"; why: string; losses: number };

export function afterEngine(end: EngineEnd): NextMove {
  const { runId, run, command, losses } = end;
  if (run?.setAside && end.isWaiting) return { kind: "set-aside" };
  if (!(command instanceof Error) && command.outOfMemory && run?.failedCount) return { kind: "out-of-memory" };
  if (lackedRoom(end)) return resume(end, "the disk was full");
  if (run?.status === "completed" && run.result) return { kind: "done" };
  const why = causeOf(command);
  const wasLost = command instanceof Error;
  // With no journal after a loss, the engine has refused to resume a run whose own engine was still on its way out.
  if (!run) return wasLost || command.signal || losses > 0 ? resume(end, why) : { kind: "fail", why };
  if (!hasEnded(run) || run.setAside || (wasLost && run.status === "aborted")) return resume(end, why);
  return { kind: "fail", why: `${runId} did not complete: ${run.error?.message ?? why}` };
}

/** Calls that failed for want of room are not the run's failures. */
function lackedRoom({ run, wasDiskFull }: EngineEnd): boolean {
  return run?.status === "completed"
    ? wasDiskFull && run.failedCount > 0
    : wasDiskFull || run?.error?.code === "ENOSPC";
}

function resume({ runId, run, losses: before }: EngineEnd, why: string): NextMove {
  if (run?.paused)
    return { kind: "fail", why: `${runId} was paused when it was lost, so it is not resumed by itself: ${why}` };
  const losses = run && gotSomewhere(run) ? 1 : before + 1;
  return losses > MAX_LOSSES
    ? { kind: "fail", why: `${runId} was lost ${losses} times in a row: ${why}` }
    : { kind: "resume", why, losses };
}

function causeOf(command: EngineEnd["command"]): string {
  if (command instanceof Error) return command.message;
  if (command.signal) return `its engine was killed by ${command.signal}`;
  return command.output.stderr.trim() || `its engine ended with code ${command.exitCode}`;
}

function gotSomewhere({ calls, parked, startedAt, lastEventAt }: RunState): boolean {
  const wasWaiting = parked.size > 0 || calls.some(({ question }) => question);
  return wasWaiting || calls.some(({ status }) => status === "done") || lastEventAt - startedAt > STEADY_MS;
}
