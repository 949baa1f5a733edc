import type { RunState } from "../journal/index.js";
import { plural } from "../support/index.js";
import { optionsOf } from "./options.js";

/** Why a run that completed counts as failed all the same, if it does. `usual` holds where the run has no `allowFailures`. */
export function excessFailures(
  { status, header, unhandled, calls }: RunState,
  usual: string | number = 0,
): string | undefined {
  if (status !== "completed" || !header) return undefined;
  const given = String(optionsOf(header).allowFailures ?? usual);
  const number = Number.parseFloat(given);
  const allowed = given.endsWith("%") ? (number * Math.max(calls.length, unhandled.length)) / 100 : number;
  if (unhandled.length <= allowed) return undefined;
  const count = plural(unhandled.length, "unhandled failure");
  const beyond = number > 0 ? `, more than the ${given} allowed` : "";
  return `${header.runId} has ${count}${beyond}. The first: ${unhandled[0]?.message}`;
}
