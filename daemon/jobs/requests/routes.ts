import * as z from "zod";
import type { RunStanding } from "../../../guest/start/index.js";
import { MAX_DELAY_MS, sha256 } from "../../../guest/support/index.js";
import { causeOf } from "../../notify/notifier.js";
import { tellParked } from "../messages.js";
import { MEMORY_ROUTES } from "./memory.js";
import { PUBLISH_ROUTES } from "./publishing.js";
import { askPerson, type GuestRequest, type GuestRoute, guestRoute } from "./request.js";

const question = z.object({
  text: z.string().max(65_536),
  choices: z.array(z.string().max(1000)).min(1).max(100),
  default: z.string().max(1000).optional(),
});
const calls = z.array(z.number().int()).max(250_000);
const park = z.object({
  provider: z.string().max(1000),
  until: z.number().min(0).max(8.64e15).optional(),
  reason: z.string(),
});

/** What `askDaemon` can ask for, by name. */
export const GUEST_ROUTES: Record<string, GuestRoute> = {
  ...MEMORY_ROUTES,
  ...PUBLISH_ROUTES,
  question: guestRoute(
    question.extend({
      key: z.string().max(65_536),
      timeoutMs: z.number().min(0).max(MAX_DELAY_MS).optional(),
      takesUp: z.boolean(),
    }),
    // With a key of its own kind, so that it cannot stand in for a question that the daemon asks.
    (request, { key, takesUp, ...asked }) =>
      askPerson(request, { ...asked, key: `call ${sha256(key)}`, takesUp: takesUp ? "job" : "call" }),
  ),
  answers: guestRoute(question, ({ job }, asked) => job.services.questions.answersTo(job, asked)),
  standing: guestRoute(z.object({ idleOn: calls, dropped: calls, parked: z.array(park).max(100) }), takeStanding),
};

function takeStanding({ job, runId }: GuestRequest, { idleOn, dropped, parked }: RunStanding): void {
  const { store, row, services } = job;
  const open = store.questions.open(runId).filter(({ job_id }) => job_id === row.id);
  for (const one of open) if (dropped.includes(one.call)) services.questions.withdraw(one);
  // An answer may have crossed this on its way.
  const isIdle = idleOn.length > 0 && idleOn.every((call) => open.some((one) => one.call === call));
  const was = store.jobs.waitingFor(row.id);
  if (isIdle && !was) {
    store.jobs.beginWait(row.id, "answer");
    job.log({ type: "scheduler.run.awaiting", message: `${runId} is waiting for an answer` });
  } else if (!isIdle && was === "answer") store.jobs.endWait(row.id);
  for (const one of parked) {
    const told = `${runId} ${one.provider} ${causeOf(one.reason)}`;
    if (!job.parks.has(told)) store.db.transaction(() => tellParked(job, runId, one));
    job.parks.add(told);
  }
  services.wake();
}
