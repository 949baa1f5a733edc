import type { InferResponseType } from "hono/client";
import type { AgentView, ProjectListing } from "../../../daemon/api/details.js";
import type { JobView, LogView, TriggerView } from "../../../daemon/api/views.js";
import type { inProject } from "../../link/client.js";
import type { Board, CallDetail, ChangeDetail, Check } from "../board/board.js";
import type { AttemptTranscript } from "../board/transcript.js";

// What the server sends its page.

/** An open question. Its diff can be megabytes, and is asked for once. */
export interface OpenQuestion {
  /** This stands for all that a person is shown of it, and is sent back with the answer. */
  id: string;
  /** It is the same for as long as the question is open, also in the run that its own goes on as. */
  key: string;
  runId: string;
  call: number;
  text: string;
  choices: string[];
  hasDetail: boolean;
  /** The questions of one run, or of one invoke over many repositories, share this. */
  group: string;
  isOfBatch?: boolean;
  name?: string;
  where: string;
  /** Those of the change that it is about. */
  checks?: Check[];
}

export interface QuestionReply {
  detail?: string;
  /** How it ended, once it has. */
  closing?: string;
}

export interface RunReply {
  version: string;
  board: Board;
  questions: OpenQuestion[];
  result?: string;
  /** The result is Markdown: an agent's own words, or a review's report. */
  isProse?: boolean;
  /** Those of its review that can be dismissed. */
  findings?: { id: string; severity: string; summary: string; place: string }[];
}

/** All that a page with no server behind it shows. */
export interface Snapshot extends Omit<RunReply, "questions"> {
  /** By index. */
  details: Record<number, CallDetail>;
  changes: Record<number, ChangeDetail | undefined>;
  takenAt: number;
}

/** A run that cannot be read has the status `unreadable`, and says why in `statusText`. */
export interface RunLine {
  dir: string;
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
  /** As its journal has them. */
  questions?: OpenQuestion[];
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
  cost?: string;
  trigger?: string;
  result?: string;
  payload?: string;
  output?: string;
  /** The latest lines. */
  log: LogView[];
  isLogCut: boolean;
}

export interface HomeReply {
  /** No daemon is running, and this home has had one. So all below is of the host alone. */
  isPartial: boolean;
  questions: OpenQuestion[];
  parked: RunLine[];
  /** Each of these three is the latest of `count` that went wrong alike. */
  failedOnHost: (RunLine & { count: number })[];
  failed: (JobView & { count: number })[];
  missed: (JobView & { count: number })[];
  /** By day and project. The host's project is empty. */
  costs: { day: string; project: string; usd: number; text: string }[];
  caps: { project: string; agent?: string; except: string[]; day: string; per_day: number; counted_usd: number }[];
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
