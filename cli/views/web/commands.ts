// The daemon's end of `link/remote-commands.ts`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { Hono } from "hono";
import * as z from "zod";
import { body, streamed } from "../../../daemon/api/respond.js";
import { EXIT, UserError } from "../../../guest/support/index.js";
import { actor } from "../../link/actor.js";
import { CLI_FILE } from "../../link/connection.js";
import { type Printed, REMOTE_OPTIONS, type RemoteCommand } from "../../link/remote-commands.js";

const MAX_AT_ONCE = 32;
/** These keep a command from writing a file on this machine, or from holding a run in its own process. */
const FORCED: Record<string, string[]> = { fetch: ["--bundle"], resume: ["--detach"] };

const texts = z.array(z.string().refine((text) => !text.includes("\0"))).max(1000);
const request = z.object({ args: texts, options: z.record(z.string(), texts) });

function wordsOf(name: string, { args, options }: RemoteCommand): string[] {
  const flags = Object.entries(options).flatMap(([option, values]) => {
    if (option !== "json" && !REMOTE_OPTIONS[name]?.includes(option))
      throw new UserError(`--${option} does not work with --host`, EXIT.unsupported);
    if (option === "html") return "--html=-";
    return values.length > 0 ? values.map((value) => `--${option}=${value}`) : `--${option}`;
  });
  // An option that lacks its value would take the `--` for one.
  if (args.some((word) => word.startsWith("-"))) throw new UserError("no run, call or finding begins with a dash");
  return ["workflow", name, ...(options["dry-run"] ? [] : (FORCED[name] ?? [])), ...flags, "--", ...args];
}

export function commandRoutes(logger: Parameters<typeof streamed>[1]): Hono {
  let running = 0;
  const routes = new Hono();
  for (const name of Object.keys(REMOTE_OPTIONS))
    routes.post(`/${name}`, body(request), (context) => {
      const [words, env] = [wordsOf(name, context.req.valid("json")), { ...process.env, AGENT_COMPOSE_BY: actor() }];
      if (running >= MAX_AT_ONCE)
        throw new UserError(`the daemon runs ${MAX_AT_ONCE} commands at once at most`, EXIT.failed);
      running++;
      return streamed<Printed>(
        context,
        logger,
      )(async (report, signal) => {
        const child = spawn(process.execPath, [CLI_FILE, ...words], {
          cwd: "/",
          env,
          signal,
          stdio: ["ignore", "pipe", "pipe"],
        });
        const relay = async (stream: Printed["stream"]): Promise<void> => {
          for await (const chunk of child[stream]) await report({ stream, base64: chunk.toString("base64") });
        };
        const [[code]] = await Promise.all([once(child, "close"), relay("stdout"), relay("stderr")]).finally(
          () => running--,
        );
        return code ?? EXIT.failed;
      });
    });
  return routes;
}
