import { Hono } from "hono";
import { keepDigits, MB, parseJson, UserError } from "../../../guest/support/index.js";
import { agentsFor } from "../../compose/repositories.js";
import { secretsOfProject } from "../../gateway/command-env.js";
import { prune } from "../../projects/sandbox-control.js";
import type { Services } from "../../projects/services.js";
import { envelopeOf } from "../../scheduler/events.js";
import type { JobRequest } from "../../scheduler/queue.js";
import type { JobRow } from "../../store/jobs.js";
import { resolveJob, resolveJobFilter, resolveSchedulers, resolveTrigger } from "../references.js";
import { eventQuery, invokeRequest, jobQuery, pruneRequest } from "../requests.js";
import { body, deploymentOf, pageOf, query } from "../respond.js";
import { jobView, logView, projectView, time, triggerViews } from "../views.js";

const MAX_PAYLOAD_BYTES = 4 * MB;

export function schedulerRoutes({ store, jobs, keeper, subjects }: Services) {
  return new Hono()
    .get("/projects/:project/triggers", query(jobQuery), (context) => {
      const deployment = deploymentOf(store, context);
      const { scheduler } = context.req.valid("query");
      const agents = scheduler ? resolveSchedulers(deployment, scheduler) : undefined;
      const triggers = triggerViews(store, deployment).filter(({ agent_name }) => agents?.includes(agent_name) ?? true);
      return context.json({ project: projectView(deployment), triggers });
    })
    .get("/projects/:project/jobs", query(jobQuery), (context) => {
      const deployment = deploymentOf(store, context);
      const asked = context.req.valid("query");
      const filter = resolveJobFilter(store, deployment, asked);
      const before = asked.before && resolveJob(store, deployment.name, asked.before).id;
      const { rows, next_before } = pageOf(asked, (limit) => store.jobs.list({ ...filter, before, limit }));
      return context.json({
        project: projectView(deployment),
        runs: rows.map((row) => jobView(store, row)),
        next_before,
      });
    })
    .get("/projects/:project/logs", query(jobQuery), (context) => {
      const deployment = deploymentOf(store, context);
      const asked = context.req.valid("query");
      const filter = resolveJobFilter(store, deployment, asked);
      if (!/^\d*$/.test(asked.before ?? ""))
        throw new UserError(`"${asked.before}" is not the id of a line of the log`);
      const { rows, next_before } = pageOf(asked, (limit) =>
        store.jobs.logs({ ...filter, before: asked.before, limit }),
      );
      const job = filter.jobId ? store.jobs.get(filter.jobId) : undefined;
      const events = rows.reverse().map((row) => logView(deployment.name, row));
      return context.json({ project: projectView(deployment), run: job && jobView(store, job), events, next_before });
    })
    .post("/projects/:project/schedulers/:scheduler/jobs", body(invokeRequest), async (context) => {
      const { payload: given, mock, trigger: named, subject, repositories } = context.req.valid("json");
      if (Buffer.byteLength(given ?? "") > MAX_PAYLOAD_BYTES)
        throw new UserError(`the payload is larger than ${MAX_PAYLOAD_BYTES / MB} MB`);
      if (given !== undefined) parseJson(given, "the payload");
      const payload = given && keepDigits(given);
      const deployment = deploymentOf(store, context);
      const scheduler = context.req.param("scheduler");
      const all = resolveSchedulers(deployment, scheduler, repositories).map((agent) => {
        const trigger = named === undefined ? undefined : resolveTrigger(deployment, agent, named).trigger;
        return { deployment, agent, trigger, payload, mock };
      });
      const [asked, another] = all as [JobRequest, JobRequest?];
      const { trigger } = asked;
      if (subject && (payload || !trigger)) throw new UserError("a subject goes with a trigger, and with no payload");
      if (subject && another) throw new UserError("a subject is in one repository: name that with --repo");
      // The first job stands for the others, which have its `batch`.
      if (!subject && agentsFor(deployment.spec, scheduler).length > 0)
        return context.json(jobView(store, jobs.invokeAll(all)[0] as JobRow));
      const request = subject && trigger ? await subjects.requestFor({ ...asked, trigger }, subject) : asked;
      return context.json(jobView(store, jobs.invoke(request, { kind: "scheduler" })));
    })
    .get("/projects/:project/batches/:batch", (context) => {
      const { name } = store.projects.known(context.req.param("project"));
      const rows = store.jobs.ofBatch(context.req.param("batch")).filter(({ project }) => project === name);
      return context.json({ runs: rows.map((row) => jobView(store, { ...row, payload: null })) });
    })
    .post("/projects/:project/job-prunes", body(pruneRequest), async (context) => {
      const { agent: scheduler, trigger, statuses, olderThanMs, ...how } = context.req.valid("json");
      const deployment = deploymentOf(store, context);
      const rows = [...new Set(statuses ?? [undefined])]
        .flatMap((status) => store.jobs.list(resolveJobFilter(store, deployment, { scheduler, trigger, status })))
        .filter(({ completed_at }) => completed_at !== null && Date.now() - completed_at >= olderThanMs);
      const holders = store.runCode.holders(deployment.name);
      const holds = (id: string): string | undefined =>
        holders.has(id) ? "a change that was neither published nor fetched" : undefined;
      const matches = rows.map((row) => ({
        id: row.id,
        holds: holds(row.id),
        remove: () => keeper.retention.deleteJob(row),
      }));
      return context.json({ project: projectView(deployment), ...(await prune(matches, how)) });
    })
    .get("/events", query(eventQuery), (context) => {
      const filter = context.req.valid("query");
      const { rows, total } = store.events.list(filter);
      const secrets = new Map(
        store.projects.names().map((name) => [name, secretsOfProject(store.projects.known(name))]),
      );
      const items = rows.map((row) => ({
        event_id: row.id,
        sequence: row.sequence,
        project: row.project,
        topic: row.topic,
        source: row.source,
        correlation_id: row.correlation_id,
        parent_event_id: row.parent_id ?? undefined,
        mock: row.mock ? true : undefined,
        payload: secrets.get(row.project)?.maskValue(envelopeOf(row).payload),
        created_at: time(row.created_at),
      }));
      const next_after_sequence = filter.after_sequence === undefined ? undefined : rows.at(-1)?.sequence;
      return context.json({ items, total, next_after_sequence });
    });
}
