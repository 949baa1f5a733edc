import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { bundleWorkflowCode, DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { type Logger, pino } from "pino";
import type { CallInput, Profiles } from "../../guest/executors/temporal/index.js";
import { connectWith, SharedStore, settingsOf } from "../../guest/executors/temporal/index.js";
import { EXIT, homePath, sha256 } from "../../guest/support/index.js";
import { temporalOptionsOf } from "../compose/executor.js";
import type { UpRequest } from "../projects/up.js";
import { runCall } from "./call-activity.js";
import { WorkerSandboxes } from "./worker-sandboxes.js";

export interface WorkerOptions {
  concurrency: number;
  profiles: Profiles;
}

/** Takes calls until SIGTERM or SIGINT, and then lets those that it holds finish. A second signal ends it at once. */
export async function runWorker(request: UpRequest, { concurrency, profiles }: WorkerOptions): Promise<void> {
  const logger = pino({ base: { pid: process.pid }, timestamp: pino.stdTimeFunctions.isoTime });
  const temporalLog = new DefaultLogger("WARN", ({ message, meta }) => logger.warn({ err: meta?.error }, message));
  Runtime.install({ logger: temporalLog, shutdownSignals: [] });
  const settings = settingsOf(temporalOptionsOf(request.project));
  const store = new SharedStore(settings.store);
  const connection = await connectWith(settings, (options) => NativeConnection.connect(options));
  const sandboxes = await WorkerSandboxes.open(request, logger).catch(async (error) => {
    await connection.close();
    throw error;
  });
  const name = `${process.pid}@${hostname()}`;
  try {
    const worker = await Worker.create({
      connection,
      namespace: settings.namespace,
      taskQueue: settings.taskQueue,
      identity: name,
      workflowBundle: { codePath: await workflowBundle() },
      activities: { runCall: (call: CallInput) => runCall(call, { name, store, sandboxes, profiles }) },
      maxConcurrentActivityTaskExecutions: concurrency,
      maxHeartbeatThrottleInterval: "100ms", // The activity spaces them itself.
      // How long a workflow waits for the worker that last had it, which may be dead.
      stickyQueueScheduleToStartTimeout: "2s",
      shutdownGraceTime: "20 days",
    });
    drainOnSignals(worker, logger);
    logger.info({ ...settings, concurrency }, "worker started");
    await worker.run();
  } finally {
    await sandboxes.close();
    await connection.close();
  }
  logger.info("worker stopped");
}

function drainOnSignals(worker: Worker, logger: Logger): void {
  const drain = (): void => {
    if (worker.getState() !== "RUNNING") process.exit(EXIT.interrupted);
    logger.info("draining: the calls under way finish, and no other is taken");
    worker.shutdown();
  };
  process.on("SIGTERM", drain).on("SIGINT", drain);
}

/** Temporal's bundler takes seconds, so its output is kept for each version of our workflows and of its SDK. */
async function workflowBundle(): Promise<string> {
  const workflowsPath = fileURLToPath(new URL("./temporal-workflows.mjs", import.meta.url));
  const { version } = createRequire(import.meta.url)("@temporalio/worker/package.json");
  const path = join(
    homePath(),
    "workers",
    `workflows-${sha256(version + readFileSync(workflowsPath)).slice(0, 16)}.js`,
  );
  if (existsSync(path)) return path;
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger("ERROR") });
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, code);
  renameSync(`${path}.${process.pid}`, path);
  return path;
}
