import { aborted } from "node:util";
import * as z from "zod";
import type { MemoryStore } from "../../../guest/workflow/index.js";
import { cachedAnswer, commitOf, stateCommit, stateRead, valueFor } from "../../../guest/workflow/index.js";
import type { Store } from "../../store/store.js";
import { subjectOfJob } from "../../store/subjects.js";
import type { Origin } from "../../workspaces/origin.js";
import { type GuestRequest, type GuestRoute, guestRoute } from "./request.js";

const call = z.string().regex(/^[0-9a-f]{64}$/);

/** Returns an agent's memory, as a run sees it whose workspace was made from `origin`. A rehearsal reads, and leaves nothing. */
export function databaseMemory(
  { db, state, answers }: Store,
  job: { project: string; agent: string; mock?: number; subject?: string | null },
  origin: Origin | undefined,
): MemoryStore {
  const [{ project, agent, mock }, subject] = [job, subjectOfJob(job)];
  const isEvents = !subject && origin?.isForeign;
  // Each subject has a memory apart, and so have the jobs that work on events' commits. No agent's name has a space.
  const owner = { project, agent: subject ? `subject ${subject.id}` : isEvents ? `${agent} events` : agent };
  // One event's commit must not leave answers for another's either.
  const answerKeyOf = (name: string) => ({ ...owner, call: isEvents ? `${name} ${origin.pin.commit}` : name });
  return {
    read: async (chain, key) => valueFor(chain, state.entry({ ...owner, key })),
    commit: async (commit) =>
      db.durably(() => {
        const { changed, entries } = commitOf(commit, (key) => state.entry({ ...owner, key }));
        for (const [key, entry] of mock ? [] : entries) state.setEntry({ ...owner, key }, entry);
        return changed;
      }),
    answers: async (name) => answers.get(answerKeyOf(name)),
    async keepAnswer(name, answer) {
      if (!mock) answers.add(answerKeyOf(name), answer);
    },
    claim: (name, signal) => answers.claim(answerKeyOf(name), signal),
  };
}

const memoryOf = ({ job, sandboxId }: GuestRequest): MemoryStore =>
  databaseMemory(job.store, job.row, job.services.sandboxes.workspaces.noteOf(sandboxId)?.now);

/** These routes serve a run's `state` and `cache`. */
export const MEMORY_ROUTES: Record<string, GuestRoute> = {
  "state-read": guestRoute(stateRead, (request, { chain, key }) => memoryOf(request).read(chain, key)),
  "state-commit": guestRoute(stateCommit, (request, commit) => memoryOf(request).commit(commit)),
  "cache-read": guestRoute(z.object({ call }), (request, given) => memoryOf(request).answers(given.call)),
  "cache-claim": guestRoute(z.object({ call }), async (request, given) => {
    const release = await memoryOf(request).claim(given.call, request.signal);
    request.report(null);
    await aborted(request.signal, request).finally(release);
  }),
  "cache-write": guestRoute(z.object({ call, answer: cachedAnswer }), (request, given) =>
    memoryOf(request).keepAnswer(given.call, given.answer),
  ),
};
