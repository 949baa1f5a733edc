import { resolve } from "node:path";
import type { JournalEvent, RunOptions } from "../../guest/journal/events.js";
import { emptyRun, fold, type RunState } from "../../guest/journal/fold.js";
import { outcomeOf, type Update, updateOf } from "../../guest/journal/outcome.js";
import { loadValue } from "../../guest/journal/values.js";
import { UserError } from "../../guest/support/errors.js";
import { parseJson } from "../../guest/support/json.js";
import { currentPaths } from "../../guest/support/paths.js";
import { shellQuote } from "../../guest/support/text.js";
import { failureOf } from "../../guest/workflow/faults.js";
import { newRunId, type RunRequest } from "../../guest/workflow/request.js";
import { runWorkflow } from "../../guest/workflow/run.js";
import { abortOnSignals } from "../../guest/workflow/signals.js";
import type { GlobalOptions } from "../command.js";
import { print, printJson, safeJson, tell } from "../output/print.js";
import { Progress } from "../output/progress.js";
import { summaryLines } from "../output/run-text.js";

export interface RunCommandOptions extends GlobalOptions, Pick<RunOptions, "provider" | "concurrency" | "mock"> {
  args?: string;
  runId?: string;
  resume?: string;
}

export async function run(file: string, given: RunCommandOptions): Promise<void> {
  const { runId = newRunId(), provider, concurrency, mock } = given;
  const request = (): RunRequest => ({
    runId,
    file: resolve(file),
    args: given.args === undefined ? undefined : parseJson(given.args, "--args"),
    workspace: process.cwd(),
    stateRoot: currentPaths().stateRoot,
    options: { provider, concurrency, mock },
    resume: given.resume === undefined ? undefined : { runId: given.resume },
  });
  const flags = [...(provider ? ["--provider", provider] : []), ...(mock ? ["--mock"] : [])];
  const resumeCommand = ["agent-compose", "workflow", "run", file, ...flags, "--resume", runId]
    .map(shellQuote)
    .join(" ");

  const progress = given.json ? undefined : new Progress();
  const updates: Update[] = [];
  const onEvent = (event: JournalEvent, state: RunState): void => {
    progress?.event(event, state);
    const update = !progress && updateOf(runId, state, event);
    if (update) updates.push(update);
  };
  let ended: Awaited<ReturnType<typeof runWorkflow>>;
  try {
    ended = await runWorkflow(request(), { signal: abortOnSignals().signal, onEvent });
  } catch (refusal) {
    if (!given.json) throw refusal;
    const state = emptyRun();
    const event: JournalEvent = {
      type: "run_ended",
      status: "failed",
      error: failureOf(refusal),
      n: 1,
      at: Date.now(),
    };
    fold(state, event);
    onEvent(event, state);
    printJson(outcomeOf(runId, "", state, updates, ""));
    throw refusal;
  } finally {
    progress?.close();
  }

  const { run: state, runDir } = ended;
  if (given.json) printJson(outcomeOf(runId, runDir, state, updates, ""));
  else {
    const result = state.result && loadValue(runDir, state.result);
    if (result !== undefined) print(typeof result === "string" ? result : safeJson(result, 2));
    summaryLines(runId, state, resumeCommand).forEach(tell);
  }
  if (state.error) throw new UserError(state.error.message, 1);
}
