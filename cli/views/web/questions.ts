// Questions as the page shows them. A sandbox can write its journal, so for a run in one the daemon's word counts.

import type { QuestionView } from "../../../daemon/api/views.js";
import { idOfQuestion, outcomeText, type RunState } from "../../../guest/journal/index.js";
import { visible } from "../../../guest/support/index.js";
import { api } from "../../link/client.js";
import { ifDaemonRuns, runningDaemon } from "../../link/connection.js";
import { type RunLocation, whereOf } from "../../runs/locations.js";
import type { BoardReader } from "../board/board-reader.js";
import { changeSummaries } from "../board/change-summary.js";
import type { OpenQuestion, QuestionReply } from "./shapes.js";

export function questionsIn(location: RunLocation, run: RunState): OpenQuestion[] {
  if (run.waitingCount === 0) return [];
  const [{ runId }, summaryOf] = [location, changeSummaries(run)];
  return run.calls.flatMap((call) => {
    const { index, status, question, description } = call;
    if (!question || status !== "waiting") return [];
    const id = idOfQuestion(question);
    return {
      ...{ id, key: `${runId} ${index} ${id}`, runId, call: index, group: runId },
      ...{ text: visible(question.text), choices: question.choices, hasDetail: Boolean(question.detail) },
      ...{
        name: run.meta?.name,
        where: whereOf(location),
        checks: description.commit ? summaryOf(call).checks : undefined,
      },
    };
  });
}

/** Oldest first. */
export async function heldQuestions(run?: string): Promise<QuestionView[]> {
  const reply = await ifDaemonRuns(runningDaemon().ask(api.questions.$get, { query: { run, brief: "true" } }));
  return reply?.questions.reverse() ?? [];
}

/** `recorded` are those of the journals, which add the workflow's name and the checks. */
export function asOpen(held: QuestionView, recorded: OpenQuestion[]): OpenQuestion {
  const { id, runId, call, text, choices, detail, batch, jobId, project, agent } = held;
  const { name, checks } = recorded.find((one) => one.runId === runId && one.call === call) ?? {};
  return {
    ...{ id, key: id, runId, call, group: batch ?? jobId, isOfBatch: batch !== undefined },
    ...{ text: visible(text), choices, hasDetail: Boolean(detail), name, where: `${project}/${agent}`, checks },
  };
}

/** A run that has only just begun has not yet repeated the questions of the one that it goes on from. */
export async function questionsOfRun(location: RunLocation, run: RunState): Promise<OpenQuestion[]> {
  const recorded = questionsIn(location, run);
  if (!location.owner) return recorded;
  const runIds = [run.header?.resumedFrom ?? [], location.runId].flat();
  const held = (await Promise.all(runIds.map(heldQuestions))).flat();
  return [...new Map(held.map((one) => [one.id, asOpen(one, recorded)])).values()];
}

export async function questionReply(reader: BoardReader, index: number, id: string): Promise<QuestionReply> {
  if (reader.location.owner) {
    const { detail, closing } = await runningDaemon().ask(api.questions[":id"].$get, { param: { id } });
    return { detail: detail && visible(detail), closing: closing && visible(closing) };
  }
  await reader.read();
  const { question, outcome, status } = reader.run.calls[index - 1] ?? {};
  if (!question || idOfQuestion(question) !== id) return { closing: "It was answered, and the call has asked another" };
  const closing = outcome ? visible(outcomeText(outcome)) : "It was withdrawn: its call or its run has ended";
  return { detail: question.detail && visible(question.detail), closing: status === "waiting" ? undefined : closing };
}
