import type { Context, Env, MiddlewareHandler, TypedResponse } from "hono";
import { stream } from "hono/streaming";
import type { Logger } from "pino";
import { type input, type output, prettifyError, ZodError, type ZodType } from "zod";
import { clip, EXIT, jsonLine, messageOf, oneLine, parseJson, UserError } from "../../guest/support/index.js";
import type { Deployment } from "../compose/deployment.js";
import type { Store } from "../store/store.js";
import { BY_HEADER } from "./about.js";

export interface ErrorReply {
  error: string;
  exit_code: number;
}

/** A line of a streamed reply. The last one has the result or the error. */
export type StreamLine<Progress, Result> = { progress: Progress } | { result: Result } | ErrorReply;

/** Tells the client what a route's lines hold. */
export interface Streamed<Progress, Result> {
  progress: Progress;
  result: Result;
}

type Checks<Part extends string, Schema> = MiddlewareHandler<
  Env,
  string,
  { in: Record<Part, input<Schema>>; out: Record<Part, output<Schema>> }
>;

/** Checks a route's JSON body, whatever content type it came with. */
export function body<Schema extends ZodType<object>>(schema: Schema): Checks<"json", Schema> {
  return async (context, next) => {
    context.req.addValidatedData("json", await bodyOf(context, schema));
    await next();
  };
}

export function query<Schema extends ZodType<object>>(schema: Schema): Checks<"query", Schema> {
  return async (context, next) => {
    context.req.addValidatedData("query", schema.parse(context.req.query()));
    await next();
  };
}

export async function bodyOf<T>(context: Context, schema: ZodType<T>): Promise<T> {
  return schema.parse(parseJson(await context.req.text(), "the request"));
}

/** Returns who asks. Over TCP their token has said so. On the socket, which only the daemon's user reaches, they say it themselves. */
export function byOf({ env, req }: Context): string {
  return env?.by ?? clip(oneLine(decodeURIComponent(req.header(BY_HEADER) ?? "a command")), 200);
}

/** The project in a request's path. It must be up. */
export function deploymentOf(store: Store, context: Context): Deployment {
  return store.projects.active(context.req.param("project") ?? "");
}

/** An error that is not the user's to mend also goes to the daemon's log, with its stack. */
export function errorReply(error: unknown, logger: Logger): ErrorReply {
  if (error instanceof UserError) return { error: error.message, exit_code: error.exitCode };
  if (error instanceof ZodError)
    return { error: `the request is invalid:\n${prettifyError(error)}`, exit_code: EXIT.usage };
  logger.error({ err: error }, "a request failed");
  return { error: messageOf(error), exit_code: EXIT.failed };
}

type Lines<Progress, Result> = Response & TypedResponse<Streamed<Progress, Result>, 200, "lines">;

/** A reply of `StreamLine`s: progress while `work` goes on, then its result or its error. */
export function streamed<Progress>(context: Context, logger: Logger) {
  return <Result>(work: (report: (progress: Progress) => Promise<unknown>, signal: AbortSignal) => Promise<Result>) => {
    context.header("content-type", "application/x-ndjson");
    return stream(context, async (out) => {
      const gone = new AbortController();
      out.onAbort(() => gone.abort());
      try {
        await out.write(jsonLine({ result: await work((progress) => out.write(jsonLine({ progress })), gone.signal) }));
      } catch (error) {
        await out.write(jsonLine(errorReply(error, logger)));
      }
    }) as Lines<Progress, Result>;
  };
}

const USUAL_PAGE = 100;

/** One page of a listing, newest first. `read` is given how many rows to read. */
export function pageOf<Row extends { id: string | number }>(
  { limit = USUAL_PAGE }: { limit?: number },
  read: (limit: number) => Row[],
): { rows: Row[]; next_before?: string } {
  const all = read(limit + 1);
  const rows = all.slice(0, limit);
  return { rows, next_before: all.length > limit ? rows.at(-1)?.id.toString() : undefined };
}
