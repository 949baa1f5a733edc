import { Hono } from "hono";
import { Counter, Gauge, Histogram, Registry } from "prom-client";
import { addUsd } from "../../../guest/support/money/index.js";
import type { Services } from "../../projects/services.js";
import type { JobRow } from "../../store/jobs.js";
import { awaitedIn } from "../../store/phase.js";
import { capViews } from "./usage.js";

/** A sandbox chooses their names, and each is a series. */
const MAX_MODELS = 200;
const STALLED_MS = 30_000;
const DURATION_BUCKETS_S = [1, 10, 60, 300, 900, 3600, 4 * 3600, 24 * 3600];

/** For whatever watches the daemon. */
export function operationRoutes(services: Services) {
  const registry = metricsOf(services);
  return new Hono()
    .get("/healthz", (context) => {
      if (services.disk.trouble()) return context.json({ status: "the disk is full" }, 503);
      const isTicking = performance.now() - services.clock.lastGoodTick < STALLED_MS;
      return isTicking ? context.json({ status: "ok" }) : context.json({ status: "the clock is not ticking" }, 503);
    })
    .get("/metrics", async (context) =>
      context.body(await registry.metrics(), 200, { "content-type": registry.contentType }),
    );
}

function metricsOf({ store, jobs }: Services): Registry {
  const registry = new Registry();
  const metric = (name: string, help: string, ...labelNames: string[]) => ({
    name: `agent_compose_${name}`,
    help,
    labelNames,
    registers: [registry],
  });
  const gauge = (given: ReturnType<typeof metric>, fill: (gauge: Gauge) => void): Gauge =>
    new Gauge({
      ...given,
      collect() {
        this.reset();
        fill(this);
      },
    });

  const ended = new Counter(
    metric("jobs_total", "Jobs that ended, and slots that were skipped.", "project", "agent", "status"),
  );
  const durations = new Histogram({
    ...metric("job_duration_seconds", "How long jobs took.", "project", "agent"),
    buckets: DURATION_BUCKETS_S,
  });
  const failedCalls = new Counter(
    metric("failed_calls_total", "Calls and branches that failed in jobs' runs.", "project", "agent"),
  );
  jobs.news.on("ended", ({ id, project, agent, kind, status, started_at, completed_at }: JobRow) => {
    if (kind === "exec") return;
    ended.inc({ project, agent, status });
    if (status !== "skipped") durations.observe({ project, agent }, ((completed_at ?? started_at) - started_at) / 1000);
    for (const run of store.jobs.runs(id)) failedCalls.inc({ project, agent }, run.failed_count);
  });

  gauge(metric("jobs_open", "Jobs that are queued or running.", "project", "agent", "status"), (open) => {
    for (const { project, agent, status } of store.jobs.open()) open.inc({ project, agent, status });
  });
  gauge(metric("jobs_waiting", "Running jobs that wait.", "project", "agent", "for"), (waiting) => {
    for (const { project, agent, phase } of store.jobs.open())
      if (awaitedIn(phase)) waiting.inc({ project, agent, for: awaitedIn(phase) });
  });
  gauge(metric("messages_unsent", "Messages in the outbox.", "project"), (unsent) => {
    for (const project of store.projects.names())
      for (const { count } of store.outbox.backlog(project)) unsent.inc({ project }, count);
  });
  gauge(metric("sandboxes_running", "Sandboxes that are running.", "project", "agent"), (running) => {
    for (const { project, agent } of store.sandboxes.running()) running.inc({ project, agent });
  });
  gauge(
    metric("trigger_next_fire_timestamp_seconds", "When a trigger is next due.", "project", "agent", "trigger"),
    (next) => {
      for (const { project, agent, id, next_due } of store.triggers.armed())
        next.set({ project, agent, trigger: id }, next_due / 1000);
    },
  );
  const byModel = (name: string, help: string): Counter => new Counter(metric(name, help, "project", "agent", "model"));
  const spending = [
    [byModel("cost_usd_total", "What models with a price were paid, in US dollars."), "costUsd"],
    [byModel("assumed_usd_total", "What the rest counts as against a cap."), "assumedUsd"],
    [byModel("input_tokens_total", "Tokens sent to models, cached ones included."), "inputTokens"],
    [byModel("output_tokens_total", "Tokens that models wrote."), "outputTokens"],
  ] as const;
  const models = new Set<string>();
  store.ledger.onAdd = ({ project, agent }, named, usage) => {
    if (models.size < MAX_MODELS) models.add(named);
    const labels = { project, agent, model: models.has(named) ? named : "other" };
    for (const [counter, field] of spending) if (usage[field] !== undefined) counter.inc(labels, usage[field]);
  };
  gauge(metric("day_cap_left_usd", "What is left today of a per_day cap.", "project", "agent"), (left) => {
    for (const { project, agent = "", per_day, counted_usd } of capViews(store))
      left.set({ project, agent }, addUsd(per_day, -counted_usd));
  });
  gauge(metric("memory_bytes", "The daemon's resident memory."), (memory) => memory.set(process.memoryUsage.rss()));
  gauge(metric("uptime_seconds", "How long the daemon has run."), (uptime) => uptime.set(process.uptime()));
  return registry;
}
