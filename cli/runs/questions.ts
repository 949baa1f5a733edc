import type { QuestionView } from "../../daemon/api/views.js";
import { type CallState, idOfQuestion, type Question } from "../../guest/journal/index.js";
import { UserError, visible } from "../../guest/support/index.js";
import { api } from "../link/client.js";
import { daemon } from "../link/connection.js";
import { findCall, type RunHandle } from "./run-handle.js";

/** A run's open questions as the daemon holds them, which is what counts. A run on the host has none there. */
async function heldQuestions({ location, runId }: RunHandle): Promise<QuestionView[]> {
  return location.owner ? (await daemon().ask(api.questions.$get, { query: { run: runId } })).questions : [];
}

/** Those of a run and of the runs that it went on as, each as it was last asked. */
export async function questionsOfChain(handle: RunHandle): Promise<QuestionView[]> {
  const next = await handle.successor();
  const all = [...(await heldQuestions(handle)), ...(next ? await questionsOfChain(next) : [])];
  return [...new Map(all.map((one) => [one.id, one])).values()];
}

/** What a person is to be shown before they answer. An agent can write a sandbox's journal, so the daemon's text counts. */
export async function trueQuestion(
  handle: RunHandle,
  index: number,
  recorded: Question,
): Promise<Question & { id: string }> {
  const held = (await heldQuestions(handle)).find(({ call }) => call === index);
  const { text, detail, choices } = held ?? recorded;
  const id = held?.id ?? idOfQuestion(recorded);
  return { id, text: visible(text), detail: detail && visible(detail), choices, default: recorded.default };
}

type AskingCall = CallState & { question: Question };

/** Finds the call that `name` means or, with none, the only one that waits. It may be in the run that this one went on as. */
export async function waitingCall(
  handle: RunHandle,
  name?: string | number,
): Promise<{ handle: RunHandle; call: AskingCall }> {
  const [run, held, next] = [await handle.read(), await heldQuestions(handle), await handle.successor()];
  // The daemon keeps a question open for a run that it has had to resume, under the first run's name too.
  const waits = (call: CallState): call is AskingCall =>
    call.question !== undefined && (call.status === "waiting" || held.some((one) => one.call === call.index));
  let candidates = run.calls;
  try {
    if (name !== undefined) candidates = [findCall(run, name)];
  } catch (error) {
    if (next) return waitingCall(next, name);
    throw error;
  }
  const [call, another] = candidates.filter(waits);
  if (!call && next && name === undefined) return waitingCall(next);
  if (!call)
    throw new UserError(
      `${typeof name === "number" ? `a${name}` : (name ?? handle.runId)} is not waiting for an answer`,
    );
  if (another || (next && name === undefined && (await questionsOfChain(handle)).length > 1))
    throw new UserError(`several calls are waiting: name one, such as ${call.description.key}`);
  return { handle, call };
}
