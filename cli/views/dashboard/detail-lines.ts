import wrapAnsi from "wrap-ansi";
import { oneLine, plain } from "../../../guest/support/index.js";
import { type BoardCall, type CallDetail, clockOf, shortTime } from "../board/board.js";
import type { Dashboard } from "./dashboard.js";

const MAX_LENGTH = 20_000;
const RECENT = 8;

// Reading and wrapping a long result takes longer than the rest of a frame, so the last one is kept.
let last: { id: string; detail: CallDetail; texts: string[] } | undefined;

export function wrapped(title: string, text: string | undefined, width: number): string[] {
  if (text === undefined) return [];
  return wrapAnsi(`${title}: ${plain(text).replaceAll("\t", "  ")}`, width, { hard: true, trim: false }).split("\n");
}

/** The selected call: its result or error first, or what it is doing while it has none. */
export function detailLines({ reader, board }: Dashboard, call: BoardCall, width: number): string[] {
  const id = [board.runId, call.index, width, call.endedAt ?? reader.version].join();
  if (last?.id !== id) {
    const detail = reader.detail(call.index, MAX_LENGTH);
    const isOutput = detail.exitCode !== undefined;
    const result = isOutput ? `exit code ${detail.exitCode}\n${detail.result}` : detail.result;
    const parts = {
      Answer: call.outcome,
      Error: detail.error,
      Denied: detail.denied,
      Result: result,
      Changes: detail.branch,
      Prompt: detail.prompt,
    };
    last = { id, detail, texts: Object.entries(parts).flatMap(([title, text]) => wrapped(title, text, width)) };
  }
  const { detail, texts } = last;
  const now = clockOf(board);
  const attempt = detail.attempts > 1 && `attempt ${detail.attempts}`;
  const facts = [call.status, attempt, detail.permissions, call.model, call.cost, board.resumedFrom && detail.reuse];
  const activity = detail.activity
    .slice(-RECENT)
    .reverse()
    .map(({ at, kind, text }) => `${shortTime(now - at).padStart(6)} ago  ${oneLine(kind).padEnd(8)}${oneLine(text)}`);
  const idleSince = detail.activity.at(-1)?.at ?? call.startedAt ?? now;
  const idle = call.status === "running" ? [`Idle for ${shortTime(now - idleSince)}`] : [];
  return [
    oneLine(facts.filter(Boolean).join(" · ")),
    ...(call.endedAt ? [...texts, ...activity] : [...idle, ...activity, ...texts]),
  ];
}
