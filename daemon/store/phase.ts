// A job's phase, and the one function that changes it.

export type Phase =
  | "queued"
  | "working"
  /** The daemon's limit on sandboxes is reached. */
  | "needs-sandbox"
  /** Its run has nothing to do but wait for a person. */
  | "needs-answer"
  /** It has its answer, and its scheduler is busy with another job. */
  | "needs-turn"
  /** These two are the last two again, after the job has ended its engine and let go of its sandbox. */
  | "aside-needs-answer"
  | "aside-needs-turn"
  | "ended";

export type PhaseEvent =
  | "queued"
  | "started"
  | "sandboxes-full"
  | "got-sandbox"
  | "run-waits"
  | "run-works"
  | "answered"
  | "set-aside"
  | "got-turn"
  | "step-ended"
  | "ended";

/** For each event, the phase that follows each phase. Under `any` is the one that follows all others; by default they stay. */
const NEXT: Record<PhaseEvent, Partial<Record<Phase | "any", Phase>>> = {
  queued: { any: "queued" },
  started: { queued: "working" },
  "sandboxes-full": { any: "needs-sandbox", queued: "queued", ended: "ended" },
  "got-sandbox": { "needs-sandbox": "working" },
  "run-waits": { working: "needs-answer" },
  "run-works": { "needs-answer": "working" },
  answered: { "needs-answer": "needs-turn", "aside-needs-answer": "aside-needs-turn" },
  "set-aside": { "needs-answer": "aside-needs-answer", "needs-turn": "aside-needs-turn" },
  "got-turn": { "needs-turn": "working", "aside-needs-turn": "working" },
  "step-ended": { any: "working", queued: "queued", ended: "ended" },
  ended: { any: "ended" },
};

export type Awaited = "answer" | "turn" | "sandbox";

export const awaitedIn = (phase: Phase): Awaited | undefined => phase.split("needs-")[1] as Awaited | undefined;
export const isAside = (phase: Phase): boolean => phase.startsWith("aside-");
/** A job that waits for a person, or for its turn after that, does not count against its scheduler's concurrency. */
export const hasGivenWay = (phase: Phase): boolean => awaitedIn(phase) === "answer" || awaitedIn(phase) === "turn";

export interface JobPhase {
  phase: Phase;
  waiting_since: number | null;
  /** For a queued job this is the time of its retry, and for a running one that of its timeout. */
  due_at: number | null;
}

/** A job's timeout does not run while it waits, so the end of a wait puts it off by that long. */
export function nextPhase(job: JobPhase, event: PhaseEvent, now: number): JobPhase {
  const { waiting_since, due_at } = job;
  const phase = NEXT[event][job.phase] ?? NEXT[event].any ?? job.phase;
  if (awaitedIn(phase)) return { phase, waiting_since: waiting_since ?? now, due_at };
  const waited = Math.max(now - (waiting_since ?? now), 0);
  return { phase, waiting_since: null, due_at: due_at === null || phase === "ended" ? null : due_at + waited };
}
