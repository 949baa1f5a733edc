import { prepareAgent } from "./agent.js";
import type { CallKind } from "./call.js";

/** The kinds of call that a prelude can start. */
export const CALL_KINDS: Record<string, CallKind> = { agent: prepareAgent };
