import { prepareAgent } from "./agent.js";
import { prepareApprove } from "./approve.js";
import type { CallKind } from "./kind.js";
import { prepareMerge } from "./merge.js";
import { prepareComment, preparePublish, prepareReview, prepareSubject } from "./publish.js";
import { rehearsable } from "./rehearsal.js";
import { prepareShell } from "./shell.js";
import { prepareSleep } from "./sleep.js";
import { prepareState } from "./state.js";
import { prepareTool } from "./tool.js";
import { prepareChange, prepareWorktree } from "./worktree.js";

const KINDS: Record<string, CallKind> = {
  agent: prepareAgent,
  approve: prepareApprove,
  change: prepareChange,
  comment: prepareComment,
  merge: prepareMerge,
  publish: preparePublish,
  review: prepareReview,
  shell: prepareShell,
  state: prepareState,
  subject: prepareSubject,
  worktree: prepareWorktree,
  sleep: prepareSleep,
  tool: prepareTool,
};

/** The kinds of call that a prelude can start. */
export const CALL_KINDS: Record<string, CallKind> = Object.fromEntries(
  Object.entries(KINDS).map(([kind, prepare]) => [kind, rehearsable(kind, prepare)]),
);
