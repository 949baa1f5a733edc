import type { Logger } from "pino";
import * as z from "zod";
import { ID, type Question } from "../../../guest/journal/index.js";
import {
  clip,
  DAEMON_ROUTES,
  type DaemonLine,
  type Json,
  jsonLine,
  MB,
  messageOf,
  parseJson,
  UserError,
} from "../../../guest/support/index.js";
import type { GatewayHandler } from "../../gateway/gateway.js";
import type { Store } from "../../store/store.js";
import type { Job } from "../job.js";
import { GUEST_ROUTES } from "./routes.js";

const MAX_REQUEST_LENGTH = 128 * MB;

const envelope = z.object({
  jobId: z.string(),
  runId: z.string().regex(ID),
  call: z.number().int().optional(),
  input: z.unknown(),
});

/** Serves one sandbox's requests to the daemon's own routes. `jobOf` gives a job that is running. */
export function serveGuest(
  store: Store,
  sandboxId: string,
  jobOf: (id: string) => Job | undefined,
  logger: Logger,
): GatewayHandler {
  return async (request, response) => {
    const gone = new AbortController();
    response.once("close", () => gone.abort());
    const send = (line: DaemonLine<Question | null>): void =>
      void (gone.signal.aborted || response.write(jsonLine(line)));
    try {
      const name = request.url.slice(DAEMON_ROUTES.length);
      const route = Object.hasOwn(GUEST_ROUTES, name) ? GUEST_ROUTES[name] : undefined;
      if (!route) throw new UserError(`the daemon has no route ${clip(name, 100)}`);
      let text = "";
      for await (const chunk of request.setEncoding("utf8")) {
        text += chunk;
        if (text.length > MAX_REQUEST_LENGTH)
          throw new UserError(`the request is larger than ${MAX_REQUEST_LENGTH / MB} MB`);
      }
      const { jobId, input, ...asker } = envelope.parse(parseJson(text, "the request"));
      const job = jobOf(jobId);
      if (!store.jobs.usersOf(sandboxId).includes(jobId)) throw new UserError("its job is not running in this sandbox");
      if (!job) return void response.end(); // This daemon has yet to take the job up, and the engine will ask again.
      const owner = store.jobs.ownerOf(job.row.project, asker.runId);
      if (owner && owner.id !== jobId && owner.agent === job.row.agent)
        throw new UserError(`${asker.runId} is another job's run`);
      await job.untilRoom();
      const result = await route(
        { job, sandboxId, ...asker, signal: gone.signal, report: (news) => send({ news }) },
        input,
      );
      send({ result: (result ?? null) as Json });
    } catch (error) {
      if (error instanceof z.ZodError) send({ error: `the request is invalid: ${z.prettifyError(error)}` });
      else send({ error: messageOf(error) });
      const isExpected = error instanceof UserError || error instanceof z.ZodError;
      if (!isExpected && !gone.signal.aborted)
        logger.error({ err: error, sandbox: sandboxId }, "a sandbox's request failed");
    }
    response.end();
  };
}
