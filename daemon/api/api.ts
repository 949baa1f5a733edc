import { Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { UserError } from "../../guest/support/errors.js";
import { MB } from "../../guest/support/text.js";
import type { Services } from "../services.js";
import { about } from "./about.js";
import type { VersionReply } from "./replies.js";
import { shutdownRequest } from "./requests.js";
import { bodyOf, errorReply } from "./respond.js";
import { operationRoutes } from "./routes/operations.js";
import { projectRoutes } from "./routes/projects.js";
import { runRoutes } from "./routes/runs.js";
import { schedulerRoutes } from "./routes/schedulers.js";

const MAX_REQUEST_BYTES = 64 * MB;

export function makeApi(services: Services, stop: (keepJobs: boolean) => void): Hono {
  const startedAt = new Date();
  const onError = (): never => {
    throw new UserError(`the request is larger than ${MAX_REQUEST_BYTES / MB} MB`);
  };
  const status = (): VersionReply => ({
    ...about(),
    pid: process.pid,
    started_at: startedAt.toISOString(),
    uptime_ms: Math.round(process.uptime() * 1000),
    listening: services.listening,
  });
  return new Hono()
    .use(bodyLimit({ maxSize: MAX_REQUEST_BYTES, onError }))
    .get("/api/version", (context) => context.json(status()))
    .post("/api/shutdown", async (context) => {
      stop((await bodyOf(context, shutdownRequest)).keepJobs === true);
      return context.json(status());
    })
    .route("/", operationRoutes(services))
    .route("/api", projectRoutes(services))
    .route("/api", schedulerRoutes(services))
    .route("/api", runRoutes(services))
    .notFound((context) =>
      context.json(
        {
          error: 'the daemon does not know this request: if it is an older one, run "agent-compose daemon stop"',
          exit_code: 4,
        },
        404,
      ),
    )
    .onError((error, context) => {
      const reply = errorReply(error, services.logger);
      return context.json(reply, reply.exit_code === 2 ? 400 : 500);
    });
}
