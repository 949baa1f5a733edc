import * as z from "zod";
import { park, parkText } from "../../../guest/journal/index.js";
import { causeOfPark } from "../../../guest/meter/index.js";
import { MAX_DELAY_MS, MB, sha256 } from "../../../guest/support/index.js";
import type { RunProgress } from "../../../guest/workflow/index.js";
import { tellParked } from "../messages.js";
import { MEMORY_ROUTES } from "./memory.js";
import { PUBLISH_ROUTES } from "./publishing.js";
import { askPerson, type GuestRequest, type GuestRoute, guestRoute } from "./request.js";
import { WORKTREE_ROUTES } from "./worktrees.js";

const question = z.object({
  text: z.string().max(MB),
  choices: z.array(z.string().max(1000)).min(1).max(100),
  default: z.string().max(1000).optional(),
});
const calls = z.array(z.number().int()).max(250_000);
/** What a run can ask of the daemon, by name. Engines of earlier releases use these names too. */
export const GUEST_ROUTES: Record<string, GuestRoute> = {
  ...MEMORY_ROUTES,
  ...PUBLISH_ROUTES,
  ...WORKTREE_ROUTES,
  question: guestRoute(
    question.extend({
      key: z.string().max(65_536),
      timeoutMs: z.number().min(0).max(MAX_DELAY_MS).optional(),
      takesUp: z.boolean(),
    }),
    // It gets a key of its own kind, so that it cannot stand in for a question that the daemon asks.
    async (request, { key, takesUp, ...asked }) =>
      (await askPerson(request, { ...asked, key: `call ${sha256(key)}`, reusesFrom: takesUp ? "job" : "call" })).choice,
  ),
  answers: guestRoute(question, ({ job }, asked) => job.services.questions.answersTo(job, asked)),
  standing: guestRoute(
    z.object({
      idleOn: calls,
      dropped: calls,
      parked: z.array(park.extend({ provider: z.string().max(1000) })).max(100),
    }),
    takeProgress,
  ),
};

function takeProgress({ job, runId, sandboxId }: GuestRequest, { idleOn, dropped, parked }: RunProgress): void {
  const { store, row, services } = job;
  const open = store.questions.open(runId).filter(({ job_id }) => job_id === row.id);
  for (const one of open) if (dropped.includes(one.call)) services.questions.withdraw(one);
  // An answer may have crossed this on its way.
  const isIdle = idleOn.length > 0 && idleOn.every((call) => open.some((one) => one.call === call));
  if (isIdle && store.jobs.phaseOf(row.id) === "working")
    job.log({ type: "scheduler.run.awaiting", message: `${runId} is waiting for an answer` });
  store.jobs.advance(row.id, isIdle ? "run-waits" : "run-works");
  if (parked.length > 0) job.noteRun(runId, sandboxId);
  store.jobs.notePark(row.id, runId, parked[0] && job.secrets.mask(parkText(parked[0])));
  for (const one of parked) {
    const told = `${runId} ${one.provider} ${causeOfPark(one)}`;
    if (!job.parks.has(told)) store.db.transaction(() => tellParked(job, runId, one));
    job.parks.add(told);
  }
  services.wake();
}
