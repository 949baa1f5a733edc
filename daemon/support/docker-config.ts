// Docker's settings for a user, read as its own command line reads them.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { oneLine, parseJson, readText, sha256, UserError } from "../../guest/support/index.js";

type Env = Record<string, string | undefined>;

const DEFAULT_SOCKET = "/var/run/docker.sock";

const settings = z.object({
  currentContext: z.string().nullish(),
  credsStore: z.string().nullish(),
  credHelpers: z.record(z.string(), z.string()).nullish(),
  proxies: z.record(z.string(), z.record(z.string(), z.unknown()).nullable()).nullish(),
  auths: z
    .record(
      z.string(),
      z.object({ auth: z.string(), identitytoken: z.string(), username: z.string(), password: z.string() }).partial(),
    )
    .nullish(),
});
const contextMeta = z.object({ Endpoints: z.object({ docker: z.object({ Host: z.string() }) }) });

const homeIn = (env: Env): string => env.HOME || homedir();
const configDirIn = (env: Env): string => env.DOCKER_CONFIG || join(homeIn(env), ".docker");

function readChecked<T>(file: string, schema: z.ZodType<T>): T {
  const { data, error } = schema.safeParse(parseJson(readText(file, "Docker's settings").trim() || "{}", file));
  if (error) throw new UserError(`${file} is not as Docker writes it: ${oneLine(z.prettifyError(error))}`);
  return data;
}

export function dockerSettingsIn(env: Env): z.output<typeof settings> {
  const file = join(configDirIn(env), "config.json");
  return existsSync(file) ? readChecked(file, settings) : {};
}

/** Returns the variables that `docker` gives to builds and containers: the proxies listed for this engine, else the default ones. */
export function proxiesIn(env: Env, host: string = `unix://${DEFAULT_SOCKET}`): Record<string, string> {
  const { proxies } = dockerSettingsIn(env);
  const chosen = proxies?.[host.replace(/\?certs=.*/, "")] ?? proxies?.default ?? {};
  // Docker reads these keys in any letter case.
  const variables = Object.entries(chosen).flatMap(([key, value]) => {
    const kind = /^(https?|ftp|all|no)proxy$/i.exec(key)?.[1];
    const name = `${kind}_proxy`;
    return kind && value && typeof value === "string"
      ? [
          [name.toUpperCase(), value],
          [name.toLowerCase(), value],
        ]
      : [];
  });
  return Object.fromEntries(variables);
}

/** Where engines listen when nothing names one: Docker, rootless Docker, Docker Desktop, Colima and Podman. */
function usualSockets(env: Env): string[] {
  const [home, runtime] = [homeIn(env), env.XDG_RUNTIME_DIR];
  return [
    DEFAULT_SOCKET,
    runtime && join(runtime, "docker.sock"),
    join(home, ".docker/run/docker.sock"),
    join(home, ".docker/desktop/docker.sock"),
    join(home, ".colima/default/docker.sock"),
    runtime && join(runtime, "podman/podman.sock"),
    "/run/podman/podman.sock",
  ].flatMap((path) => path || []);
}

/**
 * The engine that `docker` would use: `DOCKER_HOST`, else the current context's, else the first usual socket that is
 * there. It is nothing for Docker's own default. A context's TLS files follow the address, as `?certs=FOLDER`.
 */
export function dockerHostIn(
  env: Env = process.env,
  exists: (path: string) => boolean = existsSync,
): string | undefined {
  if (env.DOCKER_HOST) return env.DOCKER_HOST;
  const context = env.DOCKER_CONTEXT || dockerSettingsIn(env).currentContext || "default";
  if (context === "default") {
    const sockets = usualSockets(env);
    const found = sockets.find(exists);
    return found === undefined || found === sockets[0] ? undefined : `unix://${found}`;
  }
  const inStore = (part: string, name: string): string =>
    join(configDirIn(env), "contexts", part, sha256(context), name);
  const [meta, certs] = [inStore("meta", "meta.json"), inStore("tls", "docker")];
  if (!existsSync(meta))
    throw new UserError(`Docker has no context "${context}": choose one with "docker context use", or set DOCKER_HOST`);
  const { Host } = readChecked(meta, contextMeta).Endpoints.docker;
  return existsSync(certs) ? `${Host}?${new URLSearchParams({ certs })}` : Host;
}
