import type { CallRecord } from "../../journal/events.js";
import type { CallState, RunState } from "../../journal/fold.js";
import { currentCalls } from "../../journal/index.js";

/** Returns all that a resume of `run` has to know, with the results in the order in which the script got them. */
export function recordsOf(run: RunState): CallRecord[] {
  const calls = currentCalls(run);
  const overcome = overcomeCalls(calls);
  const wasAsking = calls.some(({ question, result }) => question && !result);
  const hasFailed = run.status === "failed" || (run.status === "completed" && run.unhandled.length > 0);
  const delivered: [line: number, record: CallRecord][] = [];
  const rest: (CallRecord | undefined)[] = [...run.carried];

  for (const call of calls) {
    const own = { identity: call.identity, key: call.description.key, ticket: call.result ? undefined : call.ticket };
    const claimed = call.claims === undefined ? undefined : run.carried[call.claims];
    // A result that was passed over stays until a better one is in, unless the user asked to be rid of it.
    const kept = call.reason === "forced" ? undefined : claimed;
    const stands = call.result && (run.setAside || !call.result.error || overcome.has(call) || !kept?.result?.value);
    if (call.claims !== undefined) rest[call.claims] = kept && !stands ? { ...kept, ...own } : undefined;
    if (stands) {
      // A run that did not complete may not have got as far as the retry that overcame a replayed failure.
      const pending = call.reused && claimed?.overcome && run.status !== "completed";
      delivered.push([
        call.endedLine ?? 0,
        {
          ...own,
          result: call.result,
          overcome: overcome.has(call) || pending || undefined,
          isFailedCommand: (hasFailed && Boolean(call.result?.details?.exitCode)) || undefined,
        },
      ]);
    } else if (!kept) {
      rest.push(own);
    }
  }
  delivered.sort(([a], [b]) => a - b);
  return [
    ...delivered.map(([, record]) => (wasAsking ? { ...record, seenBeforeWait: true } : record)),
    ...rest.flatMap((record) => (record ? { ...record, seenBeforeWait: undefined } : [])),
  ];
}

/** Returns the failed calls whose prompt the script sent again in the same scope, after it saw the failure, and with success. */
function overcomeCalls(calls: CallState[]): Set<CallState> {
  const subject = ({ identity }: CallState): string => `${identity.prompt} ${identity.scope}`;
  const lastSuccessAskedAt = new Map<string, number>();
  for (const call of calls) if (call.result?.value) lastSuccessAskedAt.set(subject(call), call.askedLine);
  return new Set(
    calls.filter((call) => call.result?.error && (lastSuccessAskedAt.get(subject(call)) ?? 0) > (call.endedLine ?? 0)),
  );
}
