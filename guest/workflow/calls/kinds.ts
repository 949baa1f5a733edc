import { prepareAgent } from "./agent.js";
import { prepareApprove } from "./approve.js";
import type { CallKind } from "./call.js";
import { rehearsable } from "./rehearsal.js";
import { prepareShell } from "./shell.js";
import { prepareSleep } from "./sleep.js";
import { prepareTool } from "./tool.js";

const KINDS: Record<string, CallKind> = {
  agent: prepareAgent,
  approve: prepareApprove,
  shell: prepareShell,
  sleep: prepareSleep,
  tool: prepareTool,
};

/** The kinds of call that a prelude can start. */
export const CALL_KINDS: Record<string, CallKind> = Object.fromEntries(
  Object.entries(KINDS).map(([kind, prepare]) => [kind, rehearsable(kind, prepare)]),
);
