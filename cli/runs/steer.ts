import { CAP_PARK, hasEnded, takesWords, WORDS_RULE } from "../../guest/journal/index.js";
import { UserError } from "../../guest/support/index.js";
import { waitingCall } from "./questions.js";
import { redoCall, redoInBackground } from "./redo.js";
import { findCall, type RunHandle } from "./run-handle.js";
import { resumeOf, type Start, startDetached } from "./start.js";

/** What a person can ask of a run, from any view. A `call` is named as `findCall` takes it. */
export type Steering =
  /** With `inPlace`, a run or a call that has ended meanwhile is left alone: no new run starts. */
  | { type: "pause" | "resume" | "stop"; inPlace?: boolean; maxCost?: number; tokenBudget?: number; restore?: boolean }
  /** With `inBackground`, a redo does not wait here for the running calls. */
  | { type: "stop-call" | "restart-call"; call: string; inPlace?: boolean; inBackground?: boolean }
  /** `shown` is the id of the question that the person has read. */
  | { type: "approve"; call?: string | number; answer?: string; words?: string; shown?: string };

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
      if (steering.inPlace && hasEnded(run))
        throw new UserError(`${runId} has ended meanwhile, so nothing was changed`);
      const { maxCost, tokenBudget, restore } = steering;
      const raised = { ...(maxCost !== undefined && { maxCost }), ...(tokenBudget !== undefined && { tokenBudget }) };
      const next = hasEnded(run) && (await start(resumeOf(handle, run, restore ? { code: "restore" } : {}, raised)));
      if (next) return { handle: next, message: `${next.runId} resumes ${runId}.` };
      if (maxCost !== undefined) await handle.control({ type: "set-cap", maxCost });
      await setPaused(handle, false);
      const park = (
        await handle.follow(undefined, ({ header }) => (maxCost ?? header?.options.maxCost) === header?.options.maxCost)
      ).parked.get(CAP_PARK);
      return { handle, message: park ? `${runId} stays parked: ${park.reason}` : `${runId} goes on.` };
    }
    case "stop": {
      const latest = await handle.latest();
      await latest.control({ type: "stop" });
      const { status } = await latest.follow();
      return {
        handle: latest,
        message: `${latest.runId} is ${status}. To go on: agent-compose workflow resume ${latest.runId}`,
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
      const call = findCall(run, steering.call);
      const { index, result, description } = call;
      if (!hasEnded(run) && !result) {
        await handle.control({ type: "restart-call", call: index });
        return { handle, message: `Restarted ${steering.call}.` };
      }
      if (steering.inPlace)
        throw new UserError(`a${index} ended before the restart was confirmed, so nothing was changed`);
      if (steering.inBackground && !hasEnded(run)) {
        await redoInBackground(handle, call);
        return { handle, message: `a${index} is redone once the running calls have finished.` };
      }
      const next = await redoCall(handle, call, start);
      return next
        ? { handle: next, message: `${next.runId} redoes ${description.key} and what came after it.` }
        : { handle, message: `${runId} was stopped or resumed meanwhile, so nothing is redone.` };
    }
    case "approve":
      return approve(handle, steering);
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

/** With no `answer` it is "yes", or the default among the question's own choices. */
async function approve(named: RunHandle, steering: Steering & { type: "approve" }): Promise<Steered> {
  const words = steering.words?.trim() || undefined;
  const { handle, call } = await waitingCall(named, steering.call);
  const { question } = call;
  const answer =
    steering.answer ?? (words && "no") ?? (question.choices.join() === "yes,no" ? "yes" : question.default);
  if (answer === undefined) throw new UserError(`choose an answer: ${question.choices.join(", ")}`);
  if (words && !takesWords(question, answer)) throw new UserError(`nothing was answered: ${WORDS_RULE}`);
  const note = await handle.answer(call.index, answer, words, steering.shown);
  if (!note) await handle.follow(undefined, () => call.status !== "waiting" || call.question !== question);
  return { handle, message: `Answered ${call.description.key}: ${answer}${note ? `\n${note}` : ""}` };
}
