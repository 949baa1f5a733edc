import { createInterface } from "node:readline/promises";
import { type CallState, type RunState, takesWords } from "../../../guest/journal/index.js";
import { messageOf, oneLine } from "../../../guest/support/index.js";
import { trueQuestion } from "../../runs/questions.js";
import { RunHandle } from "../../runs/run-handle.js";
import { tell } from "../../support/print.js";
import { short } from "./run-text.js";

const CHECK_MS = 100;

let turn: Promise<void> = Promise.resolve();

/** Puts an `approve()` to the person at the terminal, after those that came before it. */
export function askInTurn(run: RunState, call: CallState): void {
  turn = turn.then(() => ask(run, call)).catch((error) => tell(messageOf(error)));
}

async function ask(run: RunState, call: CallState): Promise<void> {
  const { question: recorded, index } = call;
  if (!recorded || call.status !== "waiting") return;
  const handle = RunHandle.find(run.header?.runId ?? "");
  const question = await trueQuestion(handle, index, recorded);
  // Its line in the progress may be cut short, and has no diff.
  if (question.detail || question.text !== short(recorded.text))
    tell([question.detail, question.text].filter(Boolean).join("\n"));
  // It may be answered from elsewhere, or time out.
  const settled = new AbortController();
  const watch = setInterval(() => call.status === "waiting" || settled.abort(), CHECK_MS);
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  terminal.once("close", () => settled.abort());
  while (!settled.signal.aborted) {
    try {
      const prompt = `${oneLine(question.choices.join(" / "))}${question.default ? ` [${oneLine(question.default)}]` : ""}? `;
      const answer = (await terminal.question(prompt, { signal: settled.signal })).trim() || question.default;
      if (!answer) continue;
      const asks = takesWords(question, answer) && "What should change? Enter alone just declines: ";
      const words = asks ? (await terminal.question(asks, { signal: settled.signal })).trim() : "";
      await handle.answer(index, answer, words || undefined, question.id);
      break;
    } catch (error) {
      if (!settled.signal.aborted) tell(messageOf(error));
    }
  }
  clearInterval(watch);
  terminal.close();
}
