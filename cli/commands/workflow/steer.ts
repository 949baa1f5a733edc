import type { Command } from "commander";
import type { Question } from "../../../guest/journal/index.js";
import { oneLine, visible } from "../../../guest/support/index.js";
import { api } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { runSummary } from "../../runs/json.js";
import { questionsOfChain } from "../../runs/questions.js";
import { RunHandle } from "../../runs/run-handle.js";
import { type Steering, steer } from "../../runs/steer.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { print, printJson } from "../../support/print.js";

export function addSteerCommands(workflow: Command): void {
  onRun(
    workflow.command("pause <run-id>").description("let running calls finish, and start no other until resume"),
    "workflow pause run_1f0c",
    (options: GlobalOptions, runId: string) => steerRun(runId, { type: "pause" }, options),
  );
  onRun(
    workflow.command("stop <run-id>").description("end a run and its agents; it can be resumed"),
    "workflow stop run_1f0c",
    (options: GlobalOptions, runId: string) => steerRun(runId, { type: "stop" }, options),
  );
  onRun(
    workflow.command("stop-agent <run-id> <call>").description("fail one call that is under way"),
    "workflow stop-agent run_1f0c a3",
    (options: GlobalOptions, runId: string, call: string) => steerRun(runId, { type: "stop-call", call }, options),
  );
  onRun(
    workflow
      .command("restart-agent <run-id> <call>")
      .description("start a call again; if it had finished, also what came after it, in a new run"),
    "workflow restart-agent run_1f0c a3",
    (options: GlobalOptions, runId: string, call: string) => steerRun(runId, { type: "restart-call", call }, options),
  );
  onRun(
    workflow
      .command("questions [run-id]")
      .description("print the open questions of a run in full, or those of all jobs"),
    "workflow questions run_1f0c",
    (options: GlobalOptions, runId?: string) => questions(runId, options),
  );
  onRun(
    workflow
      .command("approve <run-id> [call]")
      .description("answer an approve() or a publish() that is waiting")
      .option("--answer <choice>", "one of its choices (default: yes)")
      .option("--message <text>", "decline a change, and say what should be different"),
    'workflow approve run_1f0c --answer no --message "also rename x"',
    (options: GlobalOptions & { answer?: string; message?: string }, runId: string, call?: string) =>
      steerRun(runId, { type: "approve", call, answer: options.answer, words: options.message }, options),
  );
}

export async function steerRun(runId: string, steering: Steering, options: GlobalOptions): Promise<void> {
  const { handle, message } = await steer(RunHandle.find(runId), steering);
  if (options.json) printJson(runSummary(handle.location, await handle.read()));
  else print(message);
}

type OpenQuestion = Question & { runId: string; call: number };

async function openQuestions(runId: string | undefined): Promise<OpenQuestion[]> {
  if (runId === undefined) return (await daemon().ask(api.questions.$get, { query: {} })).questions;
  const handle = RunHandle.find(runId);
  if (handle.location.owner) return questionsOfChain(handle);
  return (await handle.read()).calls.flatMap(({ index, status, question }) =>
    question && status === "waiting" ? { ...question, runId: handle.runId, call: index } : [],
  );
}

async function questions(runId: string | undefined, options: GlobalOptions): Promise<void> {
  const open = await openQuestions(runId);
  if (options.json) return printJson({ questions: open });
  const texts = open.map(({ text, detail, choices, runId, call }) => {
    const command = `agent-compose workflow approve ${runId} a${call} --answer CHOICE`;
    return [visible(text), detail && visible(detail), `[${oneLine(choices.join(" / "))}]  ${command}`]
      .filter(Boolean)
      .join("\n");
  });
  print(texts.join("\n\n") || "No question is open.");
}
