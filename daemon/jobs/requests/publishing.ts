import { dirname, resolve } from "node:path";
import { MB, UserError } from "../../../guest/support/index.js";
import { OUTGOING } from "../../../guest/workflow/index.js";
import { bytesOf } from "../../compose/fields.js";
import type { PublishTarget } from "../../publish/target.js";
import { addressOf, credential } from "../../workspaces/fetch-source.js";
import { tellResult } from "../messages.js";
import { askPerson, type GuestRequest, type GuestRoute, guestRoute } from "./request.js";

/** Only the daemon's own records say where a job may publish, and what. */
function publishTargetOf(request: GuestRequest, what: string): PublishTarget {
  const { job, sandboxId, signal } = request;
  const { store, row, deployment, services } = job;
  // The latest, so that a token or a rule that was mended counts for a job that is waiting.
  const { publish, workspace } = store.projects.known(row.project).spec.agents[row.agent] ?? {};
  if (!publish)
    throw new UserError(`${row.agent} may not publish or comment: give it a publish key in ${deployment.file}`);
  if (row.mock) throw new UserError("nothing leaves a rehearsal");
  const origin = services.sandboxes.workspaces.noteOf(sandboxId)?.now;
  const url = publish.url ?? workspace?.url ?? origin?.pin.origin;
  if (!url)
    throw new UserError(`${row.agent} has no repository to publish to: give it a git workspace, or publish.url`);
  if (!store.runCode.countPublication(row.id, what, publish.max_publications))
    throw new UserError(
      `a job may write to ${publish.max_publications} branches and comments at most (publish.max_publications)`,
    );

  // The workspace's login is for the workspace's server.
  const login =
    publish.token || publish.url
      ? { token: publish.token }
      : { token: workspace?.token, username: workspace?.username, password: workspace?.password };
  const remote = { ...login, url: url.includes(":") ? url : resolve(dirname(deployment.file), url) };
  const inUrl = URL.canParse(url) ? decodeURIComponent(new URL(url).password) : "";
  const token = credential(remote.token) ?? credential(remote.password) ?? inUrl;
  const address = addressOf(remote.url, "/");
  return {
    ...{ remote, forge: publish.forge, api: publish.api, author: `${row.project} ${row.agent}`, scratch: job.dir },
    signal: AbortSignal.any([signal, job.signal]),
    tokenFor(_forge, host) {
      if (token) return token;
      throw new UserError(
        `${host} needs a token: give ${row.agent}'s workspace or its publish key one, or set publish.forge: git to only push`,
      );
    },
    secrets: job.secretsWith([token]),
    base: origin?.pin.branch,
    alternates: origin ? [services.sandboxes.workspaces.mirror(row.project, origin.mirror).objects] : [],
    shallow: origin?.pin.shallow,
    policy: { ...publish, maxFiles: publish.max_files, maxBytes: bytesOf(publish.max_bytes) },
    maxShownBytes: 8 * MB,
    approve: async (question, commit) =>
      (await askPerson(request, { ...question, key: `publish ${commit}`, reusesFrom: "agent" })) ===
      question.choices[0],
    records: {
      note: (branch, facts) => store.runCode.notePublished(address, branch, facts),
      has: (branch, fact) => store.runCode.wasPublished(address, branch, fact),
    },
  };
}

export const PUBLISH_ROUTES: Record<string, GuestRoute> = {
  publish: guestRoute(OUTGOING.publish, async (request, asked) => {
    const { job, files } = request;
    const { publishChange } = await import("../../publish/publisher.js");
    const published = await publishChange(publishTargetOf(request, `branch ${asked.branch}`), asked, files);
    const { branch, commit, url } = published;
    job.log({ type: "scheduler.change.published", message: `${commit.slice(0, 12)} as ${url ?? branch}` });
    tellResult(job, `${branch} ${commit}`, {
      happened: `published ${branch}`,
      text: asked.title,
      link: url ?? undefined,
    });
    return published;
  }),
  comment: guestRoute(OUTGOING.comment, async (request, asked) => {
    const { writeComment } = await import("../../publish/comments.js");
    const written = await writeComment(publishTargetOf(request, `comment ${asked.number} ${asked.name}`), asked);
    request.job.log({ type: "scheduler.comment.written", message: written.url });
    return written;
  }),
};
