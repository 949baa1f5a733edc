import type { Command } from "../../guest/supervisor/index.js";
import { UserError } from "../../guest/support/index.js";
import { newId } from "../support/ids.js";
import type { SupervisorClient } from "./supervisor-client.js";

const KEPT_LENGTH = 64_000;

export interface Finished {
  exitCode: number;
  /** The end of what it printed. */
  stdout: string;
  output: string;
  /** The runs that it made. */
  runIds: string[];
}

/** Runs a command of the daemon's own to its end. It is tethered, so a daemon that dies leaves nothing running. */
export async function runTethered(
  supervisor: SupervisorClient,
  command: Command,
  signal?: AbortSignal,
): Promise<Finished> {
  const id = newId().slice(0, 24);
  const finished: Finished = { exitCode: -1, stdout: "", output: "", runIds: [] };
  signal?.throwIfAborted();
  await supervisor.start(id, { ...command, tethered: true });
  const kill = (): void => void supervisor.kill(id).catch(() => supervisor.close());
  if (signal?.aborted) kill();
  signal?.addEventListener("abort", kill);
  try {
    for await (const frame of supervisor.follow(id)) {
      if ("runId" in frame) finished.runIds.push(frame.runId);
      else if ("text" in frame) {
        if (frame.stream === "stdout") finished.stdout = (finished.stdout + frame.text).slice(-KEPT_LENGTH);
        finished.output = (finished.output + frame.text).slice(-KEPT_LENGTH);
      } else {
        signal?.throwIfAborted();
        const { exitCode, startError = "", timedOut } = frame.end;
        return {
          ...finished,
          exitCode,
          output: finished.output + startError + (timedOut ? "\nIt ran out of time." : ""),
        };
      }
    }
    throw new UserError("the sandbox was lost", 1);
  } finally {
    signal?.removeEventListener("abort", kill);
  }
}
