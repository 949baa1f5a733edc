import * as z from "zod";
import { cachedAnswer, commitOf, stateCommit, stateRead, valueFor } from "../../../guest/workflow/index.js";
import { type GuestRequest, type GuestRoute, guestRoute } from "./request.js";

const call = z.string().regex(/^[0-9a-f]{64}$/);

/** The jobs that work on events' commits have a state apart. No agent's name has a space. */
export const stateOwnerOf = (agent: string, isForeign: boolean | undefined): string =>
  isForeign ? `${agent} events` : agent;

function ownerOf({ job, sandboxId }: GuestRequest): { project: string; agent: string } {
  const { project, agent } = job.row;
  return { project, agent: stateOwnerOf(agent, job.services.sandboxes.workspaces.noteOf(sandboxId)?.now.isForeign) };
}

/** One event's commit must not leave answers for another's either. */
function answerKeyOf(request: GuestRequest, name: string): { project: string; agent: string; call: string } {
  const now = request.job.services.sandboxes.workspaces.noteOf(request.sandboxId)?.now;
  return { ...ownerOf(request), call: now?.isForeign ? `${name} ${now.pin.commit}` : name };
}

/** A run's `state` and `cache`. A rehearsal reads, and leaves nothing. */
export const MEMORY_ROUTES: Record<string, GuestRoute> = {
  "state-read": guestRoute(stateRead, (request, { chain, key }) =>
    valueFor(chain, request.job.store.state.entry({ ...ownerOf(request), key })),
  ),
  "state-commit": guestRoute(stateCommit, (request, commit) => {
    const { store, row } = request.job;
    const owner = ownerOf(request);
    return store.db.durably(() => {
      const { changed, entries } = commitOf(commit, (key) => store.state.entry({ ...owner, key }));
      for (const [key, entry] of row.mock ? [] : entries) store.state.setEntry({ ...owner, key }, entry);
      return changed;
    });
  }),
  "cache-read": guestRoute(z.object({ call }), (request, given) =>
    request.job.store.answers.get(answerKeyOf(request, given.call)),
  ),
  "cache-write": guestRoute(z.object({ call, answer: cachedAnswer }), (request, given) => {
    if (!request.job.row.mock) request.job.store.answers.add(answerKeyOf(request, given.call), given.answer);
  }),
};
