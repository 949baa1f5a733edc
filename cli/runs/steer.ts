import { type CallState, hasEnded, type RunState } from "../../guest/journal/fold.js";
import { UserError } from "../../guest/support/errors.js";
import { findCall, type RunHandle } from "./run-handle.js";
import { resumeOf, type Start } from "./start.js";

// The controls that take more than one message to the engine.

export async function stopRun(handle: RunHandle): Promise<RunState> {
  await handle.control({ type: "stop" });
  return handle.follow();
}

/**
 * Restarts a call that is under way, in place. For one that has finished, it returns the resume that redoes it and
 * all that came after. A live run is wound down first, and its running calls may finish, since they are paid for.
 */
export async function restartCall(handle: RunHandle, name: string): Promise<Start | undefined> {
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
export async function answerCall(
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
  if (chosen === undefined) throw new UserError(`choose with --answer: ${choices.join(", ")}`);
  await handle.control({ type: "approve", call: call.index, answer: chosen });
  return { call, answer: chosen };
}
