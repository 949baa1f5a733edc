import { setTimeout as sleep } from "node:timers/promises";
import { Hono } from "hono";
import { addUsd } from "../../../guest/support/money/index.js";
import type { Services } from "../../projects/services.js";
import { pullQuery } from "../requests.js";
import { pageOf, query } from "../respond.js";

/** A slow forge delays the listing by no more than this. */
const LOOK_WAIT_MS = 3000;

export function pullRoutes({ store, published }: Services) {
  return new Hono().get("/projects/:project/pulls", query(pullQuery), async (context) => {
    const { name: project } = store.projects.known(context.req.param("project"));
    const asked = context.req.valid("query");
    if (asked.fresh) await Promise.race([published.look(), sleep(LOOK_WAIT_MS)]);
    const before = asked.before ? Number(asked.before) : undefined;
    const { rows, next_before } = pageOf(asked, (limit) => store.pulls.page(project, limit, before));
    const { count, merged, usd } = store.pulls.totals(project);
    return context.json({
      pulls: rows.map(({ id, agent, repository, branch, title, number, url, state, rounds, usd: own }) => ({
        ...{ id, agent, repository: repository.replace(/^[^/]*\//, ""), branch, title, number, url, state, rounds },
        costUsd: addUsd(own),
      })),
      total: { count, merged, costUsd: addUsd(usd), costPerMergeUsd: merged > 0 ? addUsd(usd / merged) : null },
      errors: [...(published.errors.get(project) ?? [])].map(([repository, error]) => ({ repository, error })),
      next_before,
    });
  });
}
