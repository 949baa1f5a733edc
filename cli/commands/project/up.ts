import { dirname } from "node:path";
import type { Command } from "commander";
import { stringify } from "yaml";
import { driverOf } from "../../../daemon/compose/agent-image.js";
import { credentialsIn, extraCaIn } from "../../../daemon/compose/credentials.js";
import { asComposeFile, asConfigJson } from "../../../daemon/compose/display.js";
import { executorVariablesIn } from "../../../daemon/compose/executor.js";
import { exposureWarnings } from "../../../daemon/compose/exposure.js";
import { findComposeFile, notAProvider } from "../../../daemon/compose/find.js";
import { timeLimitsIn } from "../../../daemon/compose/time-limits.js";
import { loadProject } from "../../../daemon/projects/load.js";
import type { UpRequest } from "../../../daemon/projects/up.js";
import { UserError } from "../../../guest/support/index.js";
import { api } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import { dockerOfUser } from "../../link/docker.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { print, printJson, tell, warn } from "../../support/print.js";
import { changesTable } from "./changes.js";

export function addConfigCommand(program: Command): void {
  onRun(
    program
      .command("config")
      .description("check the compose file and all it refers to, and print it")
      .option("--quiet", "print only problems"),
    "config --quiet",
    (options: ConfigOptions) => config(options),
  );
}

// The commands that read the whole compose file.

export interface ConfigOptions extends GlobalOptions {
  quiet?: boolean;
}

export async function config(options: ConfigOptions): Promise<void> {
  const { project, env } = await loadProject(findComposeFile(options.file));
  const { spec } = project;
  if (options.quiet) return;
  exposureWarnings(spec, () => env).forEach(warn);
  if (options.json) printJson(asConfigJson(spec));
  else print(stringify(asComposeFile(spec), { aliasDuplicateObjects: false, lineWidth: 0 }).trimEnd());
}

export interface UpOptions extends GlobalOptions {
  driver?: "docker" | "local";
}

export async function upRequestOf(options: UpOptions): Promise<UpRequest> {
  if (options.projectName)
    throw new UserError(
      `the project's name comes from its file: --project-name cannot rename it.${notAProvider(options.projectName)}`,
    );
  return upRequestFor(await loadProject(findComposeFile(options.file)), options);
}

export function upRequestFor(
  { project, env, isUnnamed }: Awaited<ReturnType<typeof loadProject>>,
  options: UpOptions,
): UpRequest {
  const guestArgs: Record<string, string> = {};
  if (env.AGENT_COMPOSE_BASE_IMAGE) guestArgs.BASE_IMAGE = env.AGENT_COMPOSE_BASE_IMAGE;
  if (env.AGENT_COMPOSE_PROVIDERS !== undefined) guestArgs.PROVIDERS = env.AGENT_COMPOSE_PROVIDERS;
  const usesDocker = Object.values(project.spec.agents).some(
    (agent) => agent.build || driverOf(agent, options) === "docker",
  );
  const { dockerHost, userEnv } = dockerOfUser(usesDocker && options.driver !== "local");
  const settings = {
    driver: options.driver,
    dockerHost,
    defaultImage: env.DEFAULT_IMAGE || undefined,
    defaultModel: env.LLM_MODEL || undefined,
    timeLimits: timeLimitsIn(env),
  };
  const credentials = {
    ...credentialsIn(env),
    ...extraCaIn(env, dirname(project.file)),
    ...(project.spec.executor && executorVariablesIn(env)),
  };
  return { project, settings, credentials, guestArgs, userEnv, isUnnamed };
}

export async function up(options: UpOptions): Promise<void> {
  const request = await upRequestOf(options);
  const reply = await withBuildOutput(options, (onLine) =>
    daemon().follow(api.projects.$post, { json: request }, onLine),
  );
  reply.warnings.forEach(warn);
  if (options.json) printJson(reply);
  else print(`${changesTable(reply.changes)}\n${reply.budget}`);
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
