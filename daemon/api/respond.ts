import type { Context } from "hono";
import { stream } from "hono/streaming";
import type { Logger } from "pino";
import { prettifyError, ZodError, type ZodType } from "zod";
import { messageOf, UserError } from "../../guest/support/errors.js";
import { parseJson } from "../../guest/support/json.js";
import { jsonLine } from "../../guest/support/lines.js";
import type { Deployment } from "../store/projects.js";
import type { Store } from "../store/store.js";
import type { ErrorReply } from "./replies.js";

export async function bodyOf<T>(context: Context, schema: ZodType<T>): Promise<T> {
  return schema.parse(parseJson(await context.req.text(), "the request"));
}

/** The project in a request's path. It must be up. */
export function deploymentOf(store: Store, context: Context): Deployment {
  return store.projects.active(context.req.param("project") ?? "");
}

/** An error that is not the user's to mend also goes to the daemon's log, with its stack. */
export function errorReply(error: unknown, logger: Logger): ErrorReply {
  if (error instanceof UserError) return { error: error.message, exit_code: error.exitCode };
  if (error instanceof ZodError) return { error: `the request is invalid:\n${prettifyError(error)}`, exit_code: 2 };
  logger.error({ err: error }, "a request failed");
  return { error: messageOf(error), exit_code: 1 };
}

/** A reply of `StreamLine`s: progress while `work` goes on, then its result or its error. */
export function streamed<Progress, Result>(
  context: Context,
  logger: Logger,
  work: (report: (progress: Progress) => Promise<unknown>, signal: AbortSignal) => Promise<Result>,
): Response {
  context.header("content-type", "application/x-ndjson");
  return stream(context, async (out) => {
    const gone = new AbortController();
    out.onAbort(() => gone.abort());
    try {
      await out.write(jsonLine({ result: await work((progress) => out.write(jsonLine({ progress })), gone.signal) }));
    } catch (error) {
      await out.write(jsonLine(errorReply(error, logger)));
    }
  });
}
