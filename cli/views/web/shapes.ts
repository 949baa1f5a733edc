import type { InferResponseType } from "hono/client";
import type { AgentView, ProjectListing } from "../../../daemon/api/details.js";
import type { JobView, LogView, TriggerView } from "../../../daemon/api/views.js";
import type { inProject } from "../../link/client.js";
import type { Board, BoardCall, CallDetail, ChangeDetail } from "../board/board.js";
import type { AttemptTranscript } from "../board/transcript.js";

// What the server sends its page.

export interface RunReply {
  version: string;
  board: Board;
  result?: string;
  /** The result is Markdown: an agent's own words, or a review's report. */
  isProse?: boolean;
  /** Those of its review that can be dismissed. */
  findings?: { id: string; severity: string; summary: string; place: string }[];
}

/** All that a page with no server behind it shows. */
export interface Snapshot extends RunReply {
  /** By index. */
  details: Record<number, CallDetail>;
  changes: Record<number, ChangeDetail | undefined>;
  takenAt: number;
}

/** A run that cannot be read has the status `unreadable`, and says why in `statusText`. */
export interface RunLine {
  runId: string;
  name?: string;
  status: string;
  statusText: string;
  where: string;
  resumedFrom?: string;
  counts?: Record<string, number>;
  failedCount?: number;
  tokens?: number;
  cost?: string;
  startedAt?: number;
  durationMs?: number;
  isMock?: boolean;
  error?: string;
  /** Its calls that wait for an answer. */
  questions?: Pick<BoardCall, "index" | "key" | "question">[];
  /** Why it is parked. */
  parks?: string[];
}

export interface TranscriptReply {
  label: string;
  isOver: boolean;
  prompt?: string;
  denied?: string;
  attempts: AttemptTranscript[];
}

export interface JobsReply {
  jobs: JobView[];
  /** What `before` is for the next page. */
  older?: string;
  schedulers: string[];
  triggers: TriggerView[];
}

export interface JobReply {
  job: JobView;
  trigger?: string;
  result?: string;
  payload?: string;
  output?: string;
  /** The latest lines. */
  log: LogView[];
  isLogCut: boolean;
}

export interface HomeReply {
  hasDaemon: boolean;
  /** Those that wait for an answer or are parked, and those on the host that went wrong. */
  runs: RunLine[];
  failed: JobView[];
  missed: (JobView & { count: number })[];
  /** By day and project. The host's project is empty. */
  costs: { day: string; project: string; usd: number; text: string }[];
  caps: { project: string; agent?: string; day: string; per_day: number; counted_usd: number }[];
}

export type PullsReply = InferResponseType<typeof inProject.pulls.$get>;

export interface RunsReply {
  runs: RunLine[];
  total: number;
}

export interface ProjectReply {
  project: ProjectListing;
  /** Those that have a scheduler. */
  schedulers: AgentView[];
  triggers: TriggerView[];
  jobs: JobView[];
}

/** With no daemon running, there are no `projects`. */
export interface ProjectsReply {
  projects?: ProjectReply[];
}
