import type { CallState, RunState } from "../../guest/journal/index.js";
import { hasEnded } from "../../guest/journal/index.js";
import { UserError } from "../../guest/support/index.js";
import { findCall, type RunHandle } from "./run-handle.js";
import { resumeOf, type Start, startDetached } from "./start.js";

/** What a person can ask of a run, from any view. A `call` is named as `findCall` takes it. */
export type Steering =
  | { type: "pause" | "resume" | "stop" }
  | { type: "stop-call" | "restart-call"; call: string }
  | { type: "approve"; call?: string; answer?: string };

/** `handle` is a new run's, where it took one. */
export interface Steered {
  handle: RunHandle;
  message: string;
}

/** Resolves once the journal shows the effect. `start` starts the new run that some of them need. */
export async function steer(
  handle: RunHandle,
  steering: Steering,
  start: (resume: Start) => Promise<RunHandle> = startDetached,
): Promise<Steered> {
  const { runId } = handle;
  switch (steering.type) {
    case "pause":
      await setPaused(handle, true);
      return { handle, message: `${runId} is paused: running calls finish, and no other starts.` };
    case "resume": {
      const run = await handle.read();
      const next = hasEnded(run) ? await start(resumeOf(handle, run)) : undefined;
      if (next) return { handle: next, message: `${next.runId} resumes ${runId}.` };
      await setPaused(handle, false);
      return { handle, message: `${runId} goes on.` };
    }
    case "stop": {
      const { status } = await stopRun(handle);
      return { handle, message: `${runId} is ${status}. To go on: agent-compose workflow resume ${runId}` };
    }
    case "stop-call": {
      const call = findCall(await handle.read(), steering.call);
      await handle.control({ type: "stop-call", call: call.index });
      await handle.follow(undefined, () => call.result !== undefined);
      return { handle, message: `Stopped ${call.description.key}.` };
    }
    case "restart-call": {
      const redo = await restartCall(handle, steering.call);
      if (!redo) return { handle, message: `Restarted ${steering.call}.` };
      const next = await start(redo);
      return { handle: next, message: `${next.runId} redoes ${steering.call} and what came after it.` };
    }
    case "approve": {
      const { call, answer } = await answerCall(handle, steering.call, steering.answer);
      await handle.follow(undefined, () => call.status !== "waiting");
      return { handle, message: `Answered ${call.description.key}: ${answer}` };
    }
  }
}

/** It looks at every event, since somebody else may undo this between two reads. */
async function setPaused(handle: RunHandle, paused: boolean): Promise<void> {
  let wasSo = (await handle.read()).paused === paused;
  await handle.control({ type: paused ? "pause" : "go-on" });
  await handle.follow(
    (_event, run) => {
      wasSo ||= run.paused === paused;
    },
    () => wasSo,
  );
}

async function stopRun(handle: RunHandle): Promise<RunState> {
  await handle.control({ type: "stop" });
  return handle.follow();
}

/**
 * Restarts a call that is under way, in place. For one that has finished, it returns the resume that redoes it and
 * all that came after. A live run is wound down first, and its running calls may finish, since they are paid for.
 */
async function restartCall(handle: RunHandle, name: string): Promise<Start | undefined> {
  let run = await handle.read();
  const { index, result, description } = findCall(run, name);
  if (!hasEnded(run) && !result) return void (await handle.control({ type: "restart-call", call: index }));
  if (!hasEnded(run)) {
    await handle.control({ type: "pause" });
    run = await handle.follow(
      undefined,
      ({ paused, calls }) => paused && calls.every(({ status }) => status !== "running"),
    );
    if (!hasEnded(run)) run = await stopRun(handle);
  }
  return resumeOf(handle, run, { redo: [description.key] });
}

/** With no `name`, the one call that is waiting. With no `answer`, "yes", or the default among its own choices. */
async function answerCall(
  handle: RunHandle,
  name?: string,
  answer?: string,
): Promise<{ call: CallState; answer: string }> {
  const run = await handle.read();
  const [call, another] = name ? [findCall(run, name)] : run.calls.filter(({ status }) => status === "waiting");
  if (!call?.question || call.status !== "waiting")
    throw new UserError(`${name ?? handle.runId} is not waiting for an answer`);
  if (another) throw new UserError(`several calls are waiting: name one, such as ${call.description.key}`);
  const { choices } = call.question;
  const chosen = answer ?? (choices.join() === "yes,no" ? "yes" : call.question.default);
  if (chosen === undefined) throw new UserError(`choose an answer: ${choices.join(", ")}`);
  await handle.control({ type: "approve", call: call.index, answer: chosen });
  return { call, answer: chosen };
}
