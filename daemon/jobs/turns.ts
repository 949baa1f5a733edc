import type { OpenJob } from "../store/jobs.js";

/** Under `parallel`, more than this wait their turn. */
const MAX_PARALLEL_JOBS = 64;

export interface Turns {
  /** Jobs to start, and those to let go on with their answers. */
  due: OpenJob[];
  /** Jobs that wait for a person, and have to leave their sandbox to the next first. */
  makeWay: OpenJob[];
}

/**
 * Whose turn it is among one scheduler's open jobs, which come oldest first. A job that waits for a person holds no
 * place, and is first in line once it has its answer. `isInTheWay` tells one that still sits in a shared sandbox.
 */
export function turnsOf(
  jobs: OpenJob[],
  isParallel: boolean,
  now: number,
  isInTheWay: (job: OpenJob) => boolean,
): Turns {
  const waiting = (what: OpenJob["waiting_for"]): OpenJob[] => jobs.filter((job) => job.waiting_for === what);
  const working = jobs.filter(
    ({ status, waiting_for }) => status === "running" && waiting_for !== "answer" && waiting_for !== "turn",
  );
  const queued = jobs.filter(({ status }) => status === "queued");
  // One that waits for its retry holds up those behind it, unless they may run side by side.
  const next = (isParallel ? queued : queued.slice(0, 1)).filter(({ due_at }) => (due_at ?? now) <= now);
  const room = Math.max((isParallel ? MAX_PARALLEL_JOBS : 1) - working.length, 0);
  const due = [...waiting("turn"), ...next].slice(0, room);
  const makeWay = due.length > 0 && !isParallel ? waiting("answer").filter(isInTheWay) : [];
  return { due: makeWay.length > 0 ? [] : due, makeWay };
}
