import type { AgentView, ProjectListing } from "../../../daemon/api/details.js";
import type { JobView, TriggerView } from "../../../daemon/api/views.js";
import type { Board, CallDetail } from "../board/board.js";

// What the server sends its page.

export interface RunReply {
  version: string;
  board: Board;
  result?: string;
  /** The result is Markdown: an agent's own words, or a review's report. */
  isProse?: boolean;
}

/** All that a page with no server behind it shows. */
export interface Snapshot extends RunReply {
  /** By index. */
  details: Record<number, CallDetail>;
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
}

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
