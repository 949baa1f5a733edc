import type { Logger } from "pino";
import * as z from "zod";
import { ID, type Question } from "../../../guest/journal/index.js";
import { requestBody } from "../../../guest/meter/index.js";
import { clip, type Json, jsonLine, MB, messageOf, parseJson, UserError } from "../../../guest/support/index.js";
import type { DaemonLine } from "../../../guest/workflow/index.js";
import type { Exchange } from "../../gateway/exchange.js";
import type { ActiveJobs } from "../job.js";
import { GUEST_ROUTES } from "./routes.js";

const MAX_REQUEST_BYTES = 128 * MB;

const envelope = z.object({
  jobId: z.string(),
  runId: z.string().regex(ID),
  call: z.number().int().optional(),
  input: z.unknown(),
});

/** Answers a sandbox's request to the daemon's own route `name`. */
export async function answerGuest(exchange: Exchange, name: string, active: ActiveJobs, logger: Logger): Promise<void> {
  const { store, sandboxId, request, response, signal } = exchange;
  const send = (line: DaemonLine<Question | null>): void => void (signal.aborted || response.write(jsonLine(line)));
  try {
    const route = Object.hasOwn(GUEST_ROUTES, name) ? GUEST_ROUTES[name] : undefined;
    if (!route) throw new UserError(`the daemon has no route ${clip(name, 100)}`);
    const body = await requestBody(request, MAX_REQUEST_BYTES);
    if (!body) throw new UserError(`the request is larger than ${MAX_REQUEST_BYTES / MB} MB`);
    const { jobId, input, ...asker } = envelope.parse(parseJson(body.toString(), "the request"));
    const job = active.get(jobId)?.job;
    if (!store.jobs.usersOf(sandboxId).includes(jobId)) throw new UserError("its job is not running in this sandbox");
    if (!job) return void response.end(); // This daemon has yet to take the job up, and the engine will ask again.
    const owner = store.jobs.ownerOf(job.row.project, asker.runId);
    if (owner && owner.id !== jobId && owner.agent === job.row.agent)
      throw new UserError(`${asker.runId} is another job's run`);
    await job.untilRoom();
    const result = await route({ job, sandboxId, ...asker, signal, report: (news) => send({ news }) }, input);
    send({ result: (result ?? null) as Json });
  } catch (error) {
    send({
      error: error instanceof z.ZodError ? `the request is invalid: ${z.prettifyError(error)}` : messageOf(error),
    });
    const isExpected = error instanceof UserError || error instanceof z.ZodError;
    if (!isExpected && !signal.aborted) logger.error({ err: error, sandbox: sandboxId }, "a sandbox's request failed");
  }
  response.end();
}
