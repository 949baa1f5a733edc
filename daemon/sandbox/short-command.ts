import type { Command } from "../../guest/supervisor/index.js";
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
  signal?.throwIfAborted();
  let [stdout, output] = ["", ""];
  const runIds: string[] = [];
  const {
    exitCode,
    startError = "",
    timedOut,
  } = await supervisor.run(
    newId().slice(0, 24),
    { ...command, tethered: true },
    {
      signal,
      onRun: (runId) => runIds.push(runId),
      onText(stream, text) {
        if (stream === "stdout") stdout = (stdout + text).slice(-KEPT_LENGTH);
        output = (output + text).slice(-KEPT_LENGTH);
      },
    },
  );
  signal?.throwIfAborted();
  return { exitCode, stdout, runIds, output: output + startError + (timedOut ? "\nIt ran out of time." : "") };
}
