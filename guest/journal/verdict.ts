import { plural } from "../support/index.js";
import type { Verdict } from "./events.js";
import { currentCalls, type RunState } from "./fold.js";

/** Judges a run whose script has returned. `allowance` is a number of failures, or a share of the calls such as `10%`. */
export function verdictOf(run: RunState, allowance: string | number = 0): Verdict {
  const { header, unhandled } = run;
  const number = Number.parseFloat(String(allowance));
  const callCount = Math.max(currentCalls(run).length, unhandled.length);
  const allowed = String(allowance).endsWith("%") ? (number * callCount) / 100 : number;
  if (unhandled.length <= allowed) return { passed: true };
  const count = plural(unhandled.length, "unhandled failure");
  const beyond = number > 0 ? `, more than the ${allowance} allowed` : "";
  return { passed: false, reason: `${header?.runId} has ${count}${beyond}. The first: ${unhandled[0]?.message}` };
}
