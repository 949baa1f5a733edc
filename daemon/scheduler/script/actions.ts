import * as z from "zod";
import { isObject, type Json } from "../../../guest/support/json.js";
import { MB } from "../../../guest/support/text.js";
import { MAX_DELAY_MS } from "../../../guest/workflow/limits.js";
import { runCommand, writeArtifacts } from "../command.js";
import type { Job } from "../job.js";
import type { Action } from "./prelude.js";

const DEFAULT_OUTPUT_BYTES = MB;
const MAX_OUTPUT_BYTES = 16 * MB;

/** Options are taken in snake_case too. Unknown ones are ignored, as scripts for other runners expect. */
function options<Shape extends z.ZodRawShape>(shape: Shape) {
  const camel = (name: string): string => name.replace(/_(.)/g, (_whole, letter: string) => letter.toUpperCase());
  return z.preprocess(
    (given) =>
      isObject(given)
        ? Object.fromEntries(
            Object.entries(given).flatMap(([name, value]) => (value === null ? [] : [[camel(name), value]])),
          )
        : (given ?? {}),
    z.object(shape),
  );
}

const filled = z.string().refine((text) => text.trim() !== "", "must not be blank");
const unsupported = z.never({ error: "is not supported by this release" }).optional();

const commandShape = {
  sandboxPolicy: z
    .string()
    .toLowerCase()
    .pipe(z.enum(["new", "sticky", "reuse"]))
    .optional(),
  title: z.string().optional(),
  cwd: z.string().optional(),
  env: z.record(z.string(), z.coerce.string()).optional(),
  timeoutMs: z.number().min(0).max(MAX_DELAY_MS).optional(),
  maxOutputBytes: z.number().min(0).optional(),
  sandboxEnv: unsupported,
  guestImage: unsupported,
  volumes: unsupported,
  driver: unsupported,
  workspaceId: unsupported,
};
const shellOptions = options(commandShape);
const execOptions = options({ ...commandShape, command: filled, args: z.array(z.coerce.string()).default([]) });

function parsed<T>(schema: z.ZodType<T>, value: unknown, what: string): T {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  throw new Error(
    `${what}: ${error.issues.map(({ path, message }) => `${path.join(".")} ${message}`.trim()).join("; ")}`,
  );
}

async function command(
  job: Job,
  what: { script: string } | { argv: string[] },
  given: z.output<typeof shellOptions>,
): Promise<Json> {
  const { sandboxPolicy, title, cwd, env, timeoutMs } = given;
  const maxOutputBytes = Math.min(given.maxOutputBytes || DEFAULT_OUTPUT_BYTES, MAX_OUTPUT_BYTES);
  const lease = await job.sandbox(sandboxPolicy === "reuse" ? "sticky" : sandboxPolicy, title);
  const sandboxId = lease.id;
  try {
    const { cellId, exitCode, output } = await runCommand(job, lease, { ...what, cwd, env, timeoutMs, maxOutputBytes });
    const result = { ...output, exitCode, success: exitCode === 0, sandboxId, cellId };
    job.log({
      type: "scheduler.command.completed",
      level: result.success ? "info" : "error",
      message: output.output,
      sandboxId,
    });
    return { ...result, artifacts: writeArtifacts(job, cellId, { ...what, cwd, timeoutMs }, result) };
  } catch (error) {
    job.log({ type: "scheduler.command.failed", level: "error", message: (error as Error).message, sandboxId });
    throw error;
  }
}

/** Answers one `scheduler.*` call of a job's script. What it throws, the script sees. */
export async function act(job: Job, { name, args }: Action): Promise<Json | undefined> {
  const what = `scheduler.${name}()`;
  switch (name) {
    case "shell":
      return command(job, { script: parsed(filled, args[0], `${what}'s script`) }, parsed(shellOptions, args[1], what));
    case "exec": {
      const given = parsed(execOptions, args[0], what);
      return command(job, { argv: [given.command, ...given.args] }, given);
    }
    case "log": {
      const payload = args[1] == null ? undefined : JSON.stringify(args[1]);
      job.log({ type: "scheduler.log", message: parsed(filled, args[0], `${what}'s message`), payload });
      return undefined;
    }
    default:
      throw new Error(`${what} is not supported by this release`);
  }
}
