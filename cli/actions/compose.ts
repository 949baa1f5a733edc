import { stringify } from "yaml";
import type { UpRequest } from "../../daemon/api/requests.js";
import { asComposeFile, asConfigJson } from "../../daemon/compose/display.js";
import { executorVariablesIn } from "../../daemon/compose/executor.js";
import { findComposeFile } from "../../daemon/compose/find.js";
import { loadProject } from "../../daemon/compose/load.js";
import { credentialsIn } from "../../daemon/gateway/credentials.js";
import { exposureWarnings } from "../../daemon/gateway/exposure.js";
import type { RunOptions } from "../../guest/journal/events.js";
import { UserError } from "../../guest/support/errors.js";
import type { GlobalOptions } from "../command.js";
import { daemon } from "../connection.js";
import { print, printJson, tell, warn } from "../output/print.js";
import { changesTable } from "./project.js";

// The commands that read the whole compose file.

export interface ConfigOptions extends GlobalOptions {
  quiet?: boolean;
}

export async function config(options: ConfigOptions): Promise<void> {
  const { spec } = (await loadProject(findComposeFile(options.file))).project;
  if (options.quiet) return;
  exposureWarnings(spec).forEach(warn);
  if (options.json) printJson(asConfigJson(spec));
  else print(stringify(asComposeFile(spec), { aliasDuplicateObjects: false, lineWidth: 0 }).trimEnd());
}

export async function withProviderSettings(options: RunOptions, file: string): Promise<RunOptions> {
  const { providers, redact_env: patterns = [] } = (await loadProject(findComposeFile(file))).project.spec;
  return { ...options, providers, redactEnv: [...patterns, ...(options.redactEnv ?? [])] };
}

export interface UpOptions extends GlobalOptions {
  driver?: "docker" | "local";
}

export async function upRequestOf(options: UpOptions): Promise<UpRequest> {
  if (options.projectName)
    throw new UserError("the project's name comes from its file: --project-name cannot rename it");
  const { project, env } = await loadProject(findComposeFile(options.file));
  const guestArgs: Record<string, string> = {};
  if (env.AGENT_COMPOSE_BASE_IMAGE) guestArgs.BASE_IMAGE = env.AGENT_COMPOSE_BASE_IMAGE;
  if (env.AGENT_COMPOSE_PROVIDERS !== undefined) guestArgs.PROVIDERS = env.AGENT_COMPOSE_PROVIDERS;
  const settings = {
    driver: options.driver,
    dockerHost: process.env.DOCKER_HOST || undefined,
    defaultImage: env.DEFAULT_IMAGE || undefined,
    defaultModel: env.LLM_MODEL || undefined,
  };
  const credentials = { ...credentialsIn(env), ...(project.spec.executor && executorVariablesIn(env)) };
  return { project, settings, credentials, guestArgs };
}

export async function up(options: UpOptions): Promise<void> {
  const request = await upRequestOf(options);
  const reply = await withBuildOutput(options, (onLine) => daemon().up(request, onLine));
  reply.warnings.forEach(warn);
  if (options.json) printJson(reply);
  else print(changesTable(reply.changes));
}

/** With --json there is no live output, but a failed build is explained only by its last lines. */
export function withBuildOutput<T>(
  { json }: GlobalOptions,
  work: (onLine: (line: string) => void) => Promise<T>,
): Promise<T> {
  const held: string[] = [];
  return work(json ? (line): void => void (held.push(line) > 40 && held.shift()) : tell).catch((error) => {
    held.forEach(tell);
    throw error;
  });
}
