// A run as the dashboard, the web page and the MCP server show it. It is plain data, and this file also runs in browsers.

export const MARKS = {
  queued: "·",
  running: "●",
  waiting: "?",
  parked: "‖",
  done: "✓",
  reused: "↺",
  failed: "✗",
  skipped: "–",
  interrupted: "!",
};
export type Standing = keyof typeof MARKS;

export interface BoardCall {
  /** From 1. A branch that threw outside any call stands on the board too, and is numbered from -1 down. */
  index: number;
  key: string;
  label: string;
  /** For where there is little room. */
  short?: string;
  kind: string;
  /** Its place in `Board.phases`. */
  phase: number;
  status: Standing;
  /** `provider/model:effort`, as far as they are known. */
  model?: string;
  /** Absent until the provider has told them. */
  tokens?: number;
  /** What it cost or, if it was reused, saved: in words, with its marks. */
  cost?: string;
  /** Paid in this run. It is absent where no price is known. */
  costUsd?: number;
  tools: number;
  askedAt: number;
  startedAt?: number;
  endedAt?: number;
  /** The calls that it came after, as a place in `Board.joins`. */
  after?: number;
  change?: ChangeSummary;
  question?: { text: string; choices: string[]; detail?: string };
  /** How its question ended, in words. */
  outcome?: string;
  isUnanswered?: boolean;
}

/** A command that ended on just the files of a change. */
export interface Check {
  index: number;
  label: string;
  exitCode?: number;
}

export interface ChangeSummary {
  title: string;
  state: string;
  checks: Check[];
}

export interface BoardPhase {
  title: string;
  detail?: string;
  total: number;
  finished: number;
  failed: number;
  active: boolean;
}

export interface Board {
  runId: string;
  firstRunId: string;
  name: string;
  description: string;
  status: string;
  /** The status with its failures, and whether it ran on mock. */
  statusText: string;
  failedCount: number;
  ended: boolean;
  /** The one of these two that would do something. */
  control?: "pause" | "resume";
  /** It is parked at its own cap, which a resume has to raise. */
  isAtCap: boolean;
  /** The call that is redone once the running ones have finished. A resume cancels that. */
  redo?: number;
  /** The run that has taken its place, after it was set aside or stopped for a redo. */
  goesOnAs?: string;
  /** Its error, and why it is parked. */
  problems: string[];
  where: string;
  resumedFrom?: string;
  resumedBy: string[];
  /** Those that were used, after the one that was asked for if that is another. */
  providers: string;
  startedAt: number;
  lastEventAt: number;
  tokens: number;
  /** In words, with its marks. */
  cost: string;
  costUsd?: number;
  reportPath?: string;
  phases: BoardPhase[];
  calls: BoardCall[];
  failedBranches: (BoardCall & { error: string })[];
  /** Sets of calls, by their indexes. */
  joins: number[][];
  logs: string[];
}

export interface TimedActivity {
  at: number;
  kind: string;
  text: string;
}

export interface ChangeDetail {
  branch: string;
  diff: string;
  commands: (Check & { output: string })[];
  /** Its pull request. */
  url?: string;
}

export interface CallDetail {
  permissions?: string;
  attempts: number;
  /** Why it was or was not reused. */
  reuse: string;
  prompt?: string;
  result?: string;
  /** The result is an agent's own words, and no data. */
  isProse?: boolean;
  /** The result is a command's output. */
  exitCode?: number;
  error?: string;
  branch?: string;
  denied?: string;
  activity: TimedActivity[];
}

/** All that can be chosen. */
export const nodesOf = ({ calls, failedBranches }: Board): BoardCall[] => [...calls, ...failedBranches];

export const nameOf = ({ index }: BoardCall): string => (index > 0 ? `a${index}` : "branch");

export const isFinished = ({ status }: BoardCall): boolean => ["done", "reused", "failed"].includes(status);

export const isUnderWay = ({ status }: BoardCall): boolean =>
  ["queued", "running", "waiting", "parked"].includes(status);

/** A call that has not begun has nothing to restart, and a run has only one successor. */
export const canRestart = ({ resumedBy, redo, ended }: Board, call: BoardCall): boolean =>
  call.index > 0 && (call.status === "running" || (!isUnderWay(call) && resumedBy.length === 0 && (ended || !redo)));

/** Messages have their times in UTC. */
export const withLocalTimes = (text: string): string =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:.]{8,12}Z/g, (time) =>
    new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" }),
  );

/** The time at which the board stands: clocks stop with the run. */
export const clockOf = (board: Board): number => (board.ended ? board.lastEventAt : Date.now());

export function shortCount(count: number): string {
  if (count < 1000) return String(count);
  return count < 999_950 ? `${(count / 1000).toFixed(1)}k` : `${(count / 1e6).toFixed(1)}M`;
}

export function shortTime(ms: number): string {
  const seconds = Math.floor(Math.max(ms, 0) / 1000);
  const two = (count: number): string => String(count % 60).padStart(2, "0");
  const minutes = Math.floor(seconds / 60);
  if (minutes === 0) return `${seconds || Math.floor(Math.max(ms, 0) / 100) / 10}s`;
  return minutes < 60 ? `${minutes}m${two(seconds)}s` : `${Math.floor(minutes / 60)}h${two(minutes)}m`;
}

export function tokensText({ tokens, status, kind }: BoardCall): string {
  if (tokens !== undefined) return shortCount(tokens);
  return status === "running" && kind === "agent" ? "pending" : "";
}

export function timeText({ startedAt, endedAt }: BoardCall, now: number): string {
  return startedAt === undefined ? "" : shortTime((endedAt ?? now) - startedAt);
}

/** What to ask before a control that loses work or spends money. */
export function warningOf(type: "stop" | "stop-call" | "restart-call", call?: BoardCall): string {
  if (type === "stop") return "Stop the run? Running calls are lost; finished ones are kept.";
  if (type === "stop-call") return `Stop a${call?.index} ${call?.label}? It will count as failed.`;
  return call && isUnderWay(call)
    ? `Restart a${call.index} ${call.label}? Its work so far is lost.`
    : `Redo a${call?.index} ${call?.label} and all after it, in a new run?`;
}
