import type { QuestionView } from "../../daemon/api/views.js";
import { api } from "../link/client.js";
import { daemon } from "../link/connection.js";
import type { RunHandle } from "./run-handle.js";

/** A run's open questions as the daemon holds them, which is what counts. A run on the host has none there. */
export async function heldQuestions({ location, runId }: RunHandle): Promise<QuestionView[]> {
  return location.owner ? (await daemon().ask(api.questions.$get, { query: { run: runId } })).questions : [];
}
