// Redoing a finished call. A live run is paused first, with a note in its journal, so that every view can show and cancel that.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { type CallState, hasEnded } from "../../guest/journal/index.js";
import { EXIT, UserError } from "../../guest/support/index.js";
import { actor } from "../link/actor.js";
import { CLI_FILE } from "../link/connection.js";
import type { RunHandle } from "./run-handle.js";
import { resumeOf, type Start } from "./start.js";

/** Resolves to the new run, or to nothing if somebody has called it off by resuming or stopping the old one. */
export async function redoCall(
  handle: RunHandle,
  { index, description }: CallState,
  start: (resume: Start) => Promise<RunHandle>,
): Promise<RunHandle | undefined> {
  let run = await handle.read();
  if (!hasEnded(run)) {
    await handle.control({ type: "pause", redo: index });
    let wasNoted = run.redo === index;
    run = await handle.follow(
      (_event, { redo }) => {
        wasNoted ||= redo === index;
      },
      ({ redo, calls }) => wasNoted && (redo !== index || calls.every(({ status }) => status !== "running")),
    );
    if (run.status === "aborted" || (wasNoted && run.redo !== index)) return undefined;
    if (!hasEnded(run)) run = await handle.control({ type: "stop", redo: index }).then(() => handle.follow());
  }
  return start(resumeOf(handle, run, { redo: [description.key] }));
}

/** Leaves the wait to a process of its own, which outlives a view. It resolves once the journal shows the redo. */
export async function redoInBackground(handle: RunHandle, { index, description }: CallState): Promise<void> {
  const child = spawn(process.execPath, [CLI_FILE, "workflow", "restart-agent", "--", handle.runId, description.key], {
    env: { ...process.env, AGENT_COMPOSE_BY: actor() },
    detached: true,
    stdio: ["ignore", "ignore", "pipe"],
  });
  await once(child, "spawn");
  const said = text(child.stderr).catch(() => "");
  await handle.follow(undefined, ({ redo }) => redo === index || child.exitCode !== null);
  if (child.exitCode) throw new UserError((await said).trim().replace(/^error: /, ""), EXIT.failed);
  child.stderr.destroy();
  child.unref();
}
