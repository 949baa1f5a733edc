import type { CallState, Question, RunState } from "../../guest/journal/index.js";

import { CAP_PARK, hasEnded, takesWords, WORDS_RULE } from "../../guest/journal/index.js";
import { UserError } from "../../guest/support/index.js";

import { findCall, type RunHandle } from "./run-handle.js";
import { resumeOf, type Start, startDetached } from "./start.js";

/** What a person can ask of a run, from any view. A `call` is named as `findCall` takes it. */
export type Steering =
  /** With `inPlace`, a run or a call that has ended meanwhile is left alone: no new run starts. */
  | { type: "pause" | "resume" | "stop"; inPlace?: boolean; maxCost?: number }
  | { type: "stop-call" | "restart-call"; call: string; inPlace?: boolean }
  | { type: "approve"; call?: string; answer?: string; words?: string };

/** `handle` is a new run's, where it took one. */
export interface Steered {
  handle: RunHandle;
  message: string;
}

/** The redos that this process has under way, by the id of the run that they wind down. */
const redos = new Map<string, { stopped: boolean; done: Promise<Steered> }>();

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
      if (steering.inPlace && hasEnded(run))
        throw new UserError(`${runId} has ended meanwhile, so nothing was changed`);
      const next = hasEnded(run) ? await start(resumeOf(handle, run)) : undefined;
      if (next) return { handle: next, message: `${next.runId} resumes ${runId}.` };
      const { maxCost } = steering;
      if (maxCost !== undefined) await handle.control({ type: "set-cap", maxCost });
      await setPaused(handle, false);
      const park = (
        await handle.follow(undefined, ({ header }) => (maxCost ?? header?.options.maxCost) === header?.options.maxCost)
      ).parked.get(CAP_PARK);
      return { handle, message: park ? `${runId} stays parked: ${park.reason}` : `${runId} goes on.` };
    }
    case "stop": {
      const redo = redos.get(runId);
      if (redo) redo.stopped = true;
      const last = (await redo?.done.catch(() => undefined))?.handle ?? handle;
      const { status } = redo && hasEnded(await last.read()) ? await last.read() : await stopRun(last);
      return {
        handle: last,
        message: `${last.runId} is ${status}. To go on: agent-compose workflow resume ${last.runId}`,
      };
    }
    case "stop-call": {
      const call = findCall(await handle.read(), steering.call);
      await handle.control({ type: "stop-call", call: call.index });
      await handle.follow(undefined, () => call.result !== undefined);
      return { handle, message: `Stopped ${call.description.key}.` };
    }
    case "restart-call": {
      const run = await handle.read();
      const { index, result, description } = findCall(run, steering.call);
      if (!hasEnded(run) && !result) {
        await handle.control({ type: "restart-call", call: index });
        return { handle, message: `Restarted ${steering.call}.` };
      }
      if (steering.inPlace)
        throw new UserError(`a${index} ended before the restart was confirmed, so nothing was changed`);
      if (redos.has(runId)) throw new UserError(`a call of ${runId} is being redone already`);
      const redo = { stopped: false, done: redoCall(handle, description.key, start, (): boolean => redo.stopped) };
      redos.set(runId, redo);
      return redo.done.finally(() => redos.delete(runId));
    }
    case "approve": {
      const words = steering.words?.trim() || undefined;
      const { call, answer } = await answerFor(handle, steering.call, steering.answer ?? (words && "no"));
      if (words && !takesWords(call.question ?? {}, answer)) throw new UserError(`nothing was answered: ${WORDS_RULE}`);
      const note = await handle.answer(call.index, answer, words);
      if (!note) await handle.follow(undefined, () => call.status !== "waiting");
      return { handle, message: `Answered ${call.description.key}: ${answer}${note ? `\n${note}` : ""}` };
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

/** Redoes a finished call and all that came after. A live run is wound down first, and its running calls may finish. */
async function redoCall(
  handle: RunHandle,
  key: string,
  start: (resume: Start) => Promise<RunHandle>,
  isCalledOff: () => boolean,
): Promise<Steered> {
  const calledOff = { handle, message: `${handle.runId} was stopped, so nothing is redone.` };
  let run = await handle.read();
  if (!hasEnded(run)) {
    await handle.control({ type: "pause" });
    run = await handle.follow(
      undefined,
      ({ paused, calls }) => isCalledOff() || (paused && calls.every(({ status }) => status !== "running")),
    );
    if (run.status === "aborted") return calledOff;
    if (!hasEnded(run)) run = await stopRun(handle);
  }
  if (isCalledOff()) return calledOff;
  const next = await start(resumeOf(handle, run, { redo: [key] }));
  return { handle: next, message: `${next.runId} redoes ${key} and what came after it.` };
}

/** With no `name`, the one call that is waiting. */
export async function waitingCall(handle: RunHandle, name?: string): Promise<CallState & { question: Question }> {
  const run = await handle.read();
  // The daemon keeps a question open for a run that it has had to resume, under the first run's name too.
  const mayBeHeld = handle.location.owner !== undefined && hasEnded(run);
  const waits = (call: CallState): call is CallState & { question: Question } =>
    call.question !== undefined && (call.status === "waiting" || (mayBeHeld && !call.result));
  const [call, another] = (name ? [findCall(run, name)] : run.calls).filter(waits);
  if (!call) throw new UserError(`${name ?? handle.runId} is not waiting for an answer`);
  if (another) throw new UserError(`several calls are waiting: name one, such as ${call.description.key}`);
  return call;
}

/** With no `answer`, "yes", or the default among its own choices. */
async function answerFor(
  handle: RunHandle,
  name?: string,
  answer?: string,
): Promise<{ call: CallState; answer: string }> {
  const call = await waitingCall(handle, name);
  const { choices } = call.question;
  const chosen = answer ?? (choices.join() === "yes,no" ? "yes" : call.question.default);
  if (chosen === undefined) throw new UserError(`choose an answer: ${choices.join(", ")}`);

  return { call, answer: chosen };
}
