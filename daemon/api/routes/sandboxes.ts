import { Hono } from "hono";
import * as z from "zod";
import { UserError } from "../../../guest/support/index.js";
import { checkUsable, prune, removeSandbox, resumeSandbox, stopSandbox } from "../../projects/sandbox-control.js";
import type { Services } from "../../projects/services.js";
import type { JobRow } from "../../store/jobs.js";
import type { SandboxRow } from "../../store/sandboxes.js";
import { shortId } from "../../support/ids.js";
import { workspaceSource } from "../../workspaces/folder-source.js";
import { firstOf, resolveAgent, resolveJob, resolveSandbox } from "../references.js";
import { execRequest, pruneRequest, sandboxQuery, sandboxRequest } from "../requests.js";
import { body, deploymentOf, pageOf, query } from "../respond.js";
import { jobView, projectView, sandboxView } from "../views.js";

const DONE = { stop: "stopped", resume: "resumed", remove: "removed" } as const;
const PRUNABLE = ["stopped", "failed"];

/** A folder on the daemon's machine. What a job wrote there was changed between the two times. */
export interface WorkspaceView {
  sandbox_id: string;
  path: string;
  from_ms?: number;
  until_ms?: number;
}

export function sandboxRoutes(services: Services) {
  const { home, store, jobs, sandboxes } = services;
  /** With the status that its driver reports now. */
  const current = async (project: string, reference: string): Promise<SandboxRow> => {
    await sandboxes.checkRunning(project);
    return resolveSandbox(store, project, reference);
  };
  const mountedFolderOf = (id: string): string | undefined => {
    const { project, agent } = store.sandboxes.get(id) as SandboxRow;
    const deployment = store.projects.known(project);
    const workspace = deployment.spec.agents[agent]?.workspace;
    return workspace?.mode === "mount" && workspace.target === "." ? workspaceSource(deployment, workspace) : undefined;
  };
  const workspaceOf = (id: string, job?: JobRow): WorkspaceView => ({
    sandbox_id: id,
    path: mountedFolderOf(id) ?? sandboxes.workspaces.filesOf(id, store.sandboxes.get(id) as SandboxRow).root,
    from_ms: job && (store.jobs.madeSandboxAt(job.id, id) ?? job.started_at),
    until_ms: job?.completed_at ?? undefined,
  });

  return new Hono()
    .get("/projects/:project/sandboxes", query(sandboxQuery), async (context) => {
      const deployment = deploymentOf(store, context);
      const { name: project } = deployment;
      const asked = context.req.valid("query");
      await sandboxes.checkRunning(project);
      const before = asked.before && resolveSandbox(store, project, asked.before).id;
      const statuses = asked.status?.split(",");
      const { rows, next_before } = pageOf(asked, (limit) =>
        store.sandboxes.page({ project, statuses, before, limit }),
      );
      return context.json({
        project: projectView(deployment),
        sandboxes: rows.map((row) => sandboxView({ home, store }, row)),
        next_before,
      });
    })
    .post("/projects/:project/sandboxes/:sandbox", body(sandboxRequest), async (context) => {
      const { action, force, graceMs } = context.req.valid("json");
      const deployment = deploymentOf(store, context);
      const row = await current(deployment.name, context.req.param("sandbox"));
      if (action === "stop") await stopSandbox(services, row.id, graceMs);
      else if (action === "resume") await resumeSandbox(services, deployment, row);
      else await removeSandbox(services, row, force);
      return context.json({ sandbox_id: row.id, status: DONE[action] });
    })
    .post("/projects/:project/sandboxes/:sandbox/jobs", body(execRequest), async (context) => {
      const { task, mock } = context.req.valid("json");
      const deployment = deploymentOf(store, context);
      const row = await current(deployment.name, context.req.param("sandbox"));
      const { id: sandboxId, agent, status } = row;
      checkUsable(deployment, row);
      if (status !== "running")
        throw new UserError(`the sandbox is ${status}: "agent-compose resume ${shortId(sandboxId)}" starts it`);
      const kind = "prompt" in task ? "run" : "exec";
      const job = jobs.invoke({ deployment, agent, mock }, { kind, task, sandboxId, after: "leave" });
      return context.json(jobView(store, job));
    })
    .post("/projects/:project/sandbox-prunes", body(pruneRequest), async (context) => {
      const { statuses = PRUNABLE, driver, olderThanMs, ...asked } = context.req.valid("json");
      const deployment = deploymentOf(store, context);
      if (statuses.some((status) => !PRUNABLE.includes(status)))
        throw new UserError("only stopped and failed sandboxes can be pruned");
      const agent = asked.agent && resolveAgent(deployment, asked.agent);
      const matches = (row: SandboxRow): boolean =>
        statuses.includes(row.status) &&
        row.agent === (agent ?? row.agent) &&
        row.driver === (driver ?? row.driver) &&
        Date.now() - row.updated_at >= olderThanMs &&
        !sandboxes.isInUse(row.id);
      const known = (await sandboxes.list(deployment.name)).filter(matches).map(({ id, policy, parent_id }) => ({
        id,
        holds:
          policy === "sticky"
            ? "a sticky workspace"
            : parent_id || store.runCode.holdsUnstored(id)
              ? "work that could not be stored"
              : undefined,
        remove: () => sandboxes.remove(id, matches),
      }));
      const orphans = asked.includeOrphans ? await sandboxes.orphansOf(deployment) : [];
      return context.json({ project: projectView(deployment), ...(await prune([...known, ...orphans], asked)) });
    })
    .get(
      "/projects/:project/workspaces/:reference",
      query(z.object({ whole: z.string().optional() })),
      async (context) => {
        // Files are still wanted after `down`.
        const { name: project } = store.projects.known(context.req.param("project"));
        const reference = context.req.param("reference");
        const { ids, job } = firstOf<{ ids: string[]; job?: JobRow }>(
          `${project} has no sandbox or run "${reference}"`,
          () => ({ ids: [resolveSandbox(store, project, reference).id] }),
          () => {
            const found = resolveJob(store, project, reference);
            return { job: found, ids: store.jobs.sandboxIds(found.id).filter((id) => store.sandboxes.get(id)) };
          },
        );
        if (ids.length === 0)
          throw new UserError(
            `${reference} had no sandbox, or it has been removed. "workflow diff" and "workflow fetch" still have a workflow's changes`,
          );
        for (const id of ids) await sandboxes.settle(id, !job || context.req.valid("query").whole !== undefined);
        const runIds = job
          ? store.jobs.runs(job.id).flatMap(({ run_id, resumed_by }) => (resumed_by ? [] : run_id))
          : [];
        return context.json({ workspaces: ids.map((id) => workspaceOf(id, job)), runIds });
      },
    );
}
