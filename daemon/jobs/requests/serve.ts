import { mkdir, mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { Logger } from "pino";
import * as z from "zod";
import { ID } from "../../../guest/journal/index.js";
import { clip, type Json, jsonLine, messageOf, parseJson, UserError } from "../../../guest/support/index.js";
import { type DaemonLine, Declined, type Remarks } from "../../../guest/workflow/index.js";
import type { Exchange } from "../../gateway/exchange.js";
import { removeFolder } from "../../support/folders.js";
import type { ActiveJobs } from "../job.js";
import { RequestBody } from "./body.js";
import type { News } from "./request.js";
import { GUEST_ROUTES } from "./routes.js";

const envelope = z.object({
  jobId: z.string(),
  runId: z.string().regex(ID),
  call: z.number().int().optional(),
  input: z.unknown(),
  fileSizes: z.array(z.int().min(0)).max(100_000).default([]),
});

/** Answers a sandbox's request to the daemon's own route `name`. */
export async function answerGuest(exchange: Exchange, name: string, active: ActiveJobs, logger: Logger): Promise<void> {
  const { store, sandboxId, request, response, signal } = exchange;
  const send = (line: DaemonLine<News>): void => void (signal.aborted || response.write(jsonLine(line)));
  const body = new RequestBody(request.iterator({ destroyOnReturn: false }));
  let dir: string | undefined;
  try {
    const route = Object.hasOwn(GUEST_ROUTES, name) ? GUEST_ROUTES[name] : undefined;
    if (!route) throw new UserError(`the daemon has no route ${clip(name, 100)}`);
    const { jobId, input, fileSizes, ...asker } = envelope.parse(parseJson(await body.line(), "the request"));
    const job = active.get(jobId)?.job;
    if (!store.jobs.usersOf(sandboxId).includes(jobId)) throw new UserError("its job is not running in this sandbox");
    if (!job) return; // This daemon has yet to take the job up, and the engine will ask again.
    const owner = store.jobs.ownerOf(job.row.project, asker.runId);
    if (owner && owner.id !== jobId && owner.agent === job.row.agent)
      throw new UserError(`${asker.runId} is another job's run`);
    if (fileSizes.length > 0) {
      await mkdir(job.dir, { recursive: true });
      dir = await mkdtemp(join(job.dir, "request-"));
    }
    const files = dir ? await body.files(fileSizes, dir) : [];
    await job.untilRoom();
    const result = await route({ job, sandboxId, ...asker, files, signal, report: (news) => send({ news }) }, input);
    send({ result: (result ?? null) as Json });
  } catch (error) {
    send({
      error: error instanceof z.ZodError ? `the request is invalid: ${z.prettifyError(error)}` : messageOf(error),
      declined: error instanceof Declined ? (error.facts as Remarks) : undefined,
    });
    const isExpected = [UserError, z.ZodError, Declined].some((kind) => error instanceof kind);
    if (!isExpected && !signal.aborted) logger.error({ err: error, sandbox: sandboxId }, "a sandbox's request failed");
  } finally {
    if (dir) await removeFolder(dir);
    if (!signal.aborted) await body.skipRest();
    response.end();
  }
}
