import type { RunState } from "../../guest/journal/index.js";
import { countByStatus, loadValue, recordOf, savedBy, spentBy, waitingFor } from "../../guest/journal/index.js";
import type { RunLocation } from "./locations.js";

// A stored run as `--json` shows it. Programs read these shapes: add to them, and never change them.

export function runSummary({ runId, dir, owner }: RunLocation, run: RunState) {
  return {
    runId,
    name: run.meta?.name,
    status: run.status,
    waitingFor: waitingFor(run),
    ...owner,
    resumedFrom: run.header?.resumedFrom,
    code: run.header?.code,
    mock: run.header?.options.mock === true,
    phase: run.phase,
    callCount: run.calls.length,
    counts: countByStatus(run),
    failedCount: run.failedCount,
    unhandledCount: run.unhandled.length,
    usage: run.usage,
    saved: savedBy(run),
    tokensSpent: spentBy(run),
    parked: [...run.parked].map(([provider, { until, reason }]) => ({
      provider,
      until: until === undefined ? until : new Date(until).toISOString(),
      reason,
    })),
    error: run.error,
    startedAt: new Date(run.startedAt).toISOString(),
    durationMs: run.lastEventAt - run.startedAt,
    dir,
  };
}

/** With the result of each call that has finished, also while the run goes on. */
export function runDetail(location: RunLocation, run: RunState) {
  const calls = run.calls.map((call) => ({
    kind: call.description.kind,
    ...recordOf(location.dir, call),
    attempts: call.attempts,
    question: call.status === "waiting" ? call.question : undefined,
  }));
  return {
    ...runSummary(location, run),
    phases: [...run.phases],
    logs: run.logs,
    calls,
    result: run.result && loadValue(location.dir, run.result),
  };
}
