import type { Reason } from "../../journal/events.js";
import type { RunState } from "../../journal/fold.js";
import { UserError } from "../../support/errors.js";

/** What a dry run found: the calls up to the first that would be launched. */
export interface ResumePlan {
  completes: boolean;
  /** The finished calls, those further on included, that looked at files which have changed. */
  outdated?: RunState["outdated"];
  calls: { kind: string; key: string; label: string; reused: boolean; reason?: Reason }[];
}

export function planOf({ status, error, calls, outdated }: RunState): ResumePlan {
  if (status === "failed") throw new UserError(`the resume would fail: ${error?.message}`, 1);
  return {
    completes: status === "completed",
    outdated,
    calls: calls.map(({ description: { kind, key, label }, reused = false, reason }) => ({
      kind,
      key,
      label,
      reused,
      reason,
    })),
  };
}
