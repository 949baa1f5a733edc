import { namesText } from "../../../guest/code/index.js";
import type { CallState, JournalEvent, RunState } from "../../../guest/journal/index.js";
import {
  branchFailureText,
  CAP_PARK,
  codeText,
  costNotes,
  costText,
  countByStatus,
  outcomeText,
  parkText,
  savedBy,
  spentBy,
  tokensOf,
  waitingFor,
  worktreesOf,
} from "../../../guest/journal/index.js";
import { isSetUpFault } from "../../../guest/meter/index.js";
import { clip, oneLine, plural } from "../../../guest/support/index.js";
import { formatUsd } from "../../../guest/support/money/index.js";
import { outdatedText } from "../../runs/plan.js";
import { formatCount, formatDuration } from "../../support/print.js";

// A run in words: a line for each event that a person wants to see, and a summary.

const LINE_LENGTH = 400;
const LISTED_FAILURES = 10;

export const short = (text: string): string => clip(oneLine(text.slice(0, 4 * LINE_LENGTH)), LINE_LENGTH);

function callLine(word: string, call: CallState, ...details: (string | false | undefined)[]): string {
  const said = details.filter(Boolean).join(", ");
  return `  ${word.padEnd(8)}${oneLine(call.description.label)}${said && ` (${said})`}`;
}

/** `run` has the event folded in. */
export function eventLine(event: JournalEvent, run: RunState): string | undefined {
  switch (event.type) {
    case "run_started": {
      const notes = [
        event.resumedFrom && `resumes ${event.resumedFrom}`,
        event.options.mock && "mock: no model is called",
      ].filter(Boolean);
      return `Run ${event.runId}${notes.length ? ` (${notes.join("; ")})` : ""}`;
    }
    case "calls_outdated":
      return `  ${"log".padEnd(8)}${short(outdatedText(event))}`;
    case "phase":
      return `Phase: ${oneLine(event.title)}`;
    case "log":
      return `  ${(event.level ?? "log").padEnd(8)}${short(event.message)}`;
    case "branch_failed":
      return event.counted ? `  failed  ${short(branchFailureText(event.scope, event.error))}` : undefined;
    case "run_paused":
      return event.paused ? "Paused: running calls finish, and no other starts" : "Going on";
    case "run_parked":
      return parkText({ ...event, reason: short(event.reason) });
    case "cap_changed":
      return `The cap is now ${formatUsd(event.maxCost)}`;
    case "run_woke":
      return event.provider === CAP_PARK ? "Woke: the cap allows more" : `Woke: trying ${event.provider} again`;
    default: {
      const call = "index" in event ? run.calls[event.index - 1] : undefined;
      return call && callEventLine(event, call, run);
    }
  }
}

function callEventLine(event: JournalEvent, call: CallState, run: RunState): string | undefined {
  const { description, result, attempts } = call;
  switch (event.type) {
    case "call_started":
      return callLine("started", call, description.provider, attempts > 1 ? `attempt ${attempts}` : call.reason);
    case "call_rechecking":
      return callLine("recheck", call, description.provider);
    case "call_retrying":
      return callLine("retry", call, short(event.error.message));
    case "call_waiting": {
      const command = `agent-compose workflow approve ${run.header?.runId} a${call.index} --answer CHOICE`;
      return `${callLine("asks", call)}: ${short(event.question.text)} [${event.question.choices.join(" / ")}]\n          ${command}`;
    }
    case "call_answered":
      return (
        event.outcome &&
        callLine(event.outcome.answeredBy ? "answer" : "expired", call, short(outcomeText(event.outcome)))
      );
    case "call_skipped":
      return attempts > 0 ? callLine("stopped", call) : undefined;
    case "call_reused":
      return callLine("reused", call, callCostText(call), result?.error && "a failure that the script overcame");
    case "call_ended": {
      // The run ends for it, and says why once.
      if (isSetUpFault(result?.error?.code)) return callLine("failed", call);
      if (result?.error) return callLine("failed", call, short(result.error.message), callCostText(call));
      const tokens = call.usage && `${formatCount(tokensOf(call.usage))} tokens`;
      const branch = result?.saved?.changes && `changes on ${result.saved.changes.branch}`;
      return result?.details?.cachedFrom
        ? callLine(
            "reused",
            call,
            `from ${result.details.cachedFrom}`,
            call.isRechecked ? "rechecked" : undefined,
            callCostText(call),
          )
        : callLine(
            "done",
            call,
            formatDuration(event.at - (call.startedAt ?? event.at)),
            tokens,
            callCostText(call),
            branch,
            deniedText(result),
          );
    }
    default:
      return undefined;
  }
}

/** What a call cost this run, or what reusing it saved. */
export function callCostText({ usage, reused, result }: CallState): string | undefined {
  if (!reused) return usage && costText(usage);
  return result?.usage?.costUsd ? `saved ${costText(result.usage)}` : undefined;
}

export function runCostText(run: RunState): string {
  const [notes, saved] = [costNotes(run.usage), savedBy(run)];
  const noted = notes.length > 0 ? ` (${notes.join("; ")})` : "";
  return `${costText(run.usage)}${noted}${saved?.costUsd ? `; reuse saved ${costText(saved)}` : ""}`;
}

export function deniedText(result: CallState["result"]): string | undefined {
  return result?.details?.denied && short(`denied: ${result.details.denied.join("; ")}`);
}

const STATUS_WORDS: Record<string, string> = { cached: "reused", error: "failed" };

export function statusWord(status: string): string {
  return STATUS_WORDS[status] ?? status;
}

export function countsText(run: RunState): string {
  const rechecked = run.calls.filter(({ isRechecked }) => isRechecked).length;
  const counts = Object.entries(countByStatus(run)).map(
    ([status, count]) =>
      `${count} ${statusWord(status)}${status === "cached" && rechecked ? `, ${rechecked} of them rechecked` : ""}`,
  );
  return counts.length > 0 ? `${run.calls.length} (${counts.join(", ")})` : "0";
}

export function statusWords(run: RunState): string {
  if (waitingFor(run)) return "waiting for an answer";
  return run.setAside ? "set aside" : run.status;
}

/** Never a plain "completed" over failures. */
export function statusText(run: RunState): string {
  const usedMock = run.calls.some((call) => call.description.provider === "mock");
  return `${statusWords(run)}${run.failedCount ? ` with ${plural(run.failedCount, "failure")}` : ""}${usedMock ? " (on mock)" : ""}`;
}

function changeLines(runId: string, run: RunState): string[] {
  const worktrees = worktreesOf(run);
  const [branches, kept] = [
    worktrees.flatMap(({ changes }) => changes?.branch ?? []),
    worktrees.flatMap((one) => Object.keys(one.kept ?? {})),
  ];
  const lines = Object.entries({ Edited: [...run.edited], Branches: branches, "Also kept": kept }).flatMap(
    ([what, names]) => (names.length > 0 ? `${what}: ${namesText(names)}` : []),
  );
  const isElsewhere = kept.length > 0 || (lines.length > 0 && run.header?.sandboxId);
  return isElsewhere ? [...lines, `Fetch: agent-compose workflow fetch ${runId}`] : lines;
}

export function summaryLines(
  runId: string,
  run: RunState,
  resumeCommand: string = `agent-compose workflow resume ${runId}`,
): string[] {
  const { inputTokens, cachedInputTokens, outputTokens } = run.usage;
  const parts = `${formatCount(inputTokens)} in, of which ${formatCount(cachedInputTokens)} cached; ${formatCount(outputTokens)} out`;
  const chain = run.header?.spentBefore
    ? `; ${formatCount(spentBy(run))}${run.budgetOf ? " out" : ""} with the runs before it`
    : "";
  // A missing program or key is the run's own error, which is said once.
  const failed = run.calls.filter((call) => call.result?.error && !isSetUpFault(call.result.error.code));
  const code = codeText(run);
  return [
    `Run: ${runId} ${statusText(run)}`,
    ...(code ? [`Code: ${code}`] : []),
    `Calls: ${countsText(run)}`,
    ...failed
      .slice(0, LISTED_FAILURES)
      .map((call) => callLine("failed", call, short(call.result?.error?.message ?? ""))),
    ...(failed.length > LISTED_FAILURES ? [`  and ${failed.length - LISTED_FAILURES} more`] : []),
    `Tokens: ${formatCount(tokensOf(run.usage))}${tokensOf(run.usage) ? ` (${parts})` : ""}${chain}`,
    `Cost: ${runCostText(run)}`,
    ...changeLines(runId, run),
    `Resume: ${resumeCommand}`,
  ];
}
