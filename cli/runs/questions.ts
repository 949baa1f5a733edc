import type { QuestionView } from "../../daemon/api/views.js";
import type { Question } from "../../guest/journal/index.js";
import { visible } from "../../guest/support/index.js";
import { api } from "../link/client.js";
import { daemon } from "../link/connection.js";
import type { RunHandle } from "./run-handle.js";

/** A run's open questions as the daemon holds them, which is what counts. A run on the host has none there. */
export async function heldQuestions({ location, runId }: RunHandle): Promise<QuestionView[]> {
  return location.owner ? (await daemon().ask(api.questions.$get, { query: { run: runId } })).questions : [];
}

/** What a person is to be shown before they answer. An agent can write a sandbox's journal, so the daemon's text counts. */
export async function trueQuestion(handle: RunHandle, index: number, recorded: Question): Promise<Question> {
  const held = (await heldQuestions(handle)).find(({ call }) => call === index);
  const { text, detail, choices } = held ?? recorded;
  return { text: visible(text), detail: detail && visible(detail), choices, default: recorded.default };
}
