import type { QuestionView } from "../../../daemon/api/views.js";
import { EXIT, UserError } from "../../../guest/support/index.js";
import { api } from "../../link/client.js";
import { runningDaemon } from "../../link/connection.js";
import type { BoardCall } from "../board/board.js";
import { shownQuestion } from "../board/call-detail.js";

/** Looking starts no daemon, since one that was stopped on purpose would fire its triggers again. */
export function ifDaemonRuns<Reply>(asking: Promise<Reply>): Promise<Reply | undefined> {
  return asking.catch((error) =>
    error instanceof UserError && error.exitCode === EXIT.noDaemon ? undefined : Promise.reject(error),
  );
}

export async function openQuestions(run?: string): Promise<QuestionView[]> {
  return (await ifDaemonRuns(runningDaemon().ask(api.questions.$get, { query: { run } })))?.questions ?? [];
}

/** A sandbox can write its journal, and has only the start of a long diff. An answer goes to the daemon's question, so that is shown. */
export function asHeld<Call extends Pick<BoardCall, "index" | "question">>(
  call: Call,
  runId: string,
  held: QuestionView[],
): Call {
  if (!call.question) return call;
  const own = held.find((one) => one.runId === runId && one.call === call.index);
  return {
    ...call,
    question: own && shownQuestion({ question: { text: own.text, choices: own.choices, detail: own.detail } }),
  };
}
