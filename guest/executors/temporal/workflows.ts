// Runs in Temporal's own sandbox, and is replayed from histories: a change to the order of its steps needs `patched()`.
import * as temporal from "@temporalio/workflow";
import {
  CALL_WORKFLOW,
  type CallInput,
  type CallOutput,
  type Parcel,
  PROGRESS_QUERY,
  REFUSAL,
  REPORT_SIGNAL,
  type Report,
  type RunMemory,
  START_UPDATE,
} from "./protocol.js";

// Far below Temporal's limits of 51,200 events and 50 MB, since a worker that takes over replays them all.
const MAX_EVENTS = 2000;
const MAX_BYTES = 8 * 1024 * 1024;
/** A live caller reports at least every hour. One that comes back later starts the workflow anew. */
const ABANDONED_AFTER = "24 hours";

/** The parent of a run's calls. The engine and the journal stay with the caller, who asks for each call. */
export async function agentComposeRun(memory: RunMemory = { open: [] }): Promise<string> {
  const open = new Set(memory.open);
  let { progress } = memory;
  let over = false;

  temporal.setHandler(temporal.defineQuery(PROGRESS_QUERY), () => ({ ...progress, open: [...open] }));
  temporal.setHandler(temporal.defineSignal<[Report]>(REPORT_SIGNAL), (report) => {
    for (const id of report.ended) open.delete(id);
    progress = report.progress;
    over ||= report.last === true;
  });
  temporal.setHandler(temporal.defineUpdate<void, [CallInput[]]>(START_UPDATE), async (calls) => {
    for (const { id } of calls) open.add(id);
    await temporal.CancellationScope.nonCancellable(() => Promise.all(calls.map(startCall)));
  });

  const isFull = (): boolean => {
    const { historyLength, historySize, continueAsNewSuggested } = temporal.workflowInfo();
    return continueAsNewSuggested || historyLength > MAX_EVENTS || historySize > MAX_BYTES;
  };
  try {
    for (let heard = true; heard && !over; ) {
      const lastHeard = progress;
      const woke = await temporal.condition(
        () => temporal.allHandlersFinished() && (over || isFull()),
        ABANDONED_AFTER,
      );
      if (woke && !over) await temporal.continueAsNew({ open: [...open], progress });
      heard = progress !== lastHeard;
    }
  } catch (error) {
    if (temporal.isCancellation(error)) await cancelCalls(open);
    throw error;
  }
  // Calls of a caller that died go on, for its resume to pick up. Those of a run that ended are not wanted.
  if (over) await cancelCalls(open);
  return over ? (progress?.status ?? "completed") : "abandoned";
}

async function startCall(call: CallInput): Promise<void> {
  try {
    await temporal.startChild(CALL_WORKFLOW, {
      workflowId: call.id,
      args: [call],
      staticSummary: call.label,
      // It must outlive this workflow's continuing as new, and its caller's death.
      parentClosePolicy: "ABANDON",
      cancellationType: "ABANDON",
      workflowIdReusePolicy: "ALLOW_DUPLICATE_FAILED_ONLY",
    });
  } catch (error) {
    // It is under way or done, and the caller reads its result by its id.
    if ((error as Error).name !== "WorkflowExecutionAlreadyStartedError") throw error;
  }
}

function cancelCalls(open: Set<string>): Promise<unknown> {
  return temporal.CancellationScope.nonCancellable(async () => {
    await temporal.condition(temporal.allHandlersFinished);
    return Promise.allSettled([...open].map((id) => temporal.getExternalWorkflowHandle(id).cancel()));
  });
}

/** One attempt at an agent call. Temporal repeats it only when its worker is lost; all else is the engine's to retry. */
export function agentComposeCall(call: CallInput): Promise<Parcel<CallOutput>> {
  const { runCall } = temporal.proxyActivities<{ runCall(call: CallInput): Promise<Parcel<CallOutput>> }>({
    startToCloseTimeout: "20 days",
    heartbeatTimeout: call.heartbeatMs,
    cancellationType: "WAIT_CANCELLATION_COMPLETED",
    retry: { maximumAttempts: 5, nonRetryableErrorTypes: [REFUSAL] },
  });
  return runCall(call);
}
