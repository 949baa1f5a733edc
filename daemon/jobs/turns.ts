import type { OpenJob } from "../store/jobs.js";
import { type Awaited, awaitedIn, hasGivenWay } from "../store/phase.js";

/** Under `parallel`, more than this wait their turn. */
const MAX_PARALLEL_JOBS = 64;

export interface Turns {
  /** Jobs to start, and those to let go on with their answers. */
  due: OpenJob[];
  /** Jobs that wait for a person, and have to leave their sandbox to the next first. */
  makeWay: OpenJob[];
}

/**
 * Decides whose turn it is among one scheduler's open jobs, which come oldest first. A job that waits for a person does
 * not count, and is first in line once it has its answer. `isInTheWay` says whether a job still sits in a shared sandbox.
 */
export function turnsOf(
  jobs: OpenJob[],
  isParallel: boolean,
  now: number,
  isInTheWay: (job: OpenJob) => boolean,
): Turns {
  const waiting = (what: Awaited): OpenJob[] => jobs.filter(({ phase }) => awaitedIn(phase) === what);
  const working = jobs.filter(({ phase }) => phase !== "queued" && !hasGivenWay(phase));
  const queued = jobs.filter(({ phase }) => phase === "queued");
  // A job that waits for its retry holds up those behind it, unless they may run side by side.
  const next = (isParallel ? queued : queued.slice(0, 1)).filter(({ due_at }) => (due_at ?? now) <= now);
  const room = Math.max((isParallel ? MAX_PARALLEL_JOBS : 1) - working.length, 0);
  const due = [...waiting("turn"), ...next].slice(0, room);
  const makeWay = due.length > 0 && !isParallel ? waiting("answer").filter(isInTheWay) : [];
  return { due: makeWay.length > 0 ? [] : due, makeWay };
}
