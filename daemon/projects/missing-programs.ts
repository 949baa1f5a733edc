// Prints each of its arguments that is no program. The folders are those that a supervisor adds.

import { posix } from "node:path";
import { providersNamedInFile } from "../../guest/dialects/index.js";
import { canRun, DEFAULT_PROVIDER, type NeededProgram, programsOf } from "../../guest/providers/index.js";
import { isInside, MINUTE, messageOf } from "../../guest/support/index.js";
import { driverOf, GUEST_REPOSITORY, imageOf } from "../compose/agent-image.js";
import { agentOf, type Deployment, declaredEnvOf } from "../compose/deployment.js";
import { runOptionsIn } from "../compose/run-options.js";
import { mountsOf } from "../sandbox/volumes.js";
import type { Services } from "./services.js";

const LOOK =
  'PATH="$HOME/.local/bin:/usr/local/go/bin:$HOME/.cargo/bin:$PATH"; for c; do command -v "$c" >/dev/null || echo "$c"; done';

/** The programs that an agent's workflows name. */
async function programsNamed(deployment: Deployment, name: string): Promise<NeededProgram[]> {
  const agent = agentOf(deployment, name);
  const { scheduler } = agent;
  const entries = [scheduler, ...(scheduler?.triggers ?? [])].flatMap((one) => one?.workflow ?? []);
  const names: string[] = [];
  for (const [file, text] of Object.entries(deployment.files)) {
    const entry = entries.find((one) => posix.normalize(one.file) === file);
    if (!entry && !scheduler?.script?.includes(file)) continue;
    const own = runOptionsIn(entry ?? {}).provider ?? agent.provider ?? DEFAULT_PROVIDER;
    names.push(...(await providersNamedInFile({ file, text })).map((one) => one ?? own));
  }
  return programsOf(names, deployment.spec.providers, declaredEnvOf(deployment, name));
}

async function lackingInImage(
  { drivers }: Services,
  deployment: Deployment,
  name: string,
  commands: string[],
): Promise<string[]> {
  const [agent, { PATH }] = [agentOf(deployment, name), declaredEnvOf(deployment, name)];
  // What a volume brings is not in the image.
  const mounted = mountsOf(deployment, agent).map(({ target }) => target);
  const isMounted = (command: string): boolean =>
    (posix.isAbsolute(command) ? [command] : (PATH?.split(":") ?? [])).some((path) =>
      mounted.some((target) => isInside(target, path)),
    );
  const sought = commands.filter((command) => !isMounted(command));
  if (sought.length === 0) return [];
  const { engine } = await drivers.docker(deployment.settings.dockerHost ?? null);
  return engine.ask(async (docker) => {
    const container = await docker.createContainer({
      Image: imageOf(agent, deployment.settings),
      Entrypoint: ["sh", "-c", LOOK, "sh"],
      Cmd: sought,
      User: "0:0",
      Env: PATH ? [`PATH=${PATH}`] : [],
      Tty: true,
      HostConfig: { NetworkMode: "none", CapDrop: ["ALL"], LogConfig: { Type: "json-file", Config: {} } },
    });
    try {
      await container.start();
      await container.wait({ abortSignal: AbortSignal.timeout(MINUTE) });
      return String(await container.logs({ stdout: true })).split(/\r?\n/);
    } finally {
      await container.remove({ force: true, v: true });
    }
  });
}

/** A run would be refused for each of these, and that may be at night. */
export async function missingProgramWarnings(services: Services, deployment: Deployment): Promise<string[]> {
  const warnings: string[] = [];
  for (const [name, agent] of Object.entries(deployment.spec.executor ? {} : deployment.spec.agents)) {
    const programs = agent.enabled ? await programsNamed(deployment, name) : [];
    const commands = programs.map(({ command }) => command);
    const isLocal = driverOf(agent, deployment.settings) === "local";
    const image = imageOf(agent, deployment.settings);
    const lacking = isLocal
      ? commands.filter((command) => !canRun(command, declaredEnvOf(deployment, name).PATH ?? process.env.PATH))
      : await lackingInImage(services, deployment, name, commands).catch((error): string[] => {
          warnings.push(`${name}: the image ${image} could not be searched for providers: ${messageOf(error)}`);
          return [];
        });
    for (const { provider, command, install } of programs.filter((one) => lacking.includes(one.command))) {
      const fix =
        !isLocal && image.startsWith(`${GUEST_REPOSITORY}:`)
          ? `add ${provider} to AGENT_COMPOSE_PROVIDERS, and run up again`
          : install;
      warnings.push(
        `${name}: a workflow uses ${provider}, but ${isLocal ? "this machine" : `the image ${image}`} has no "${command}", so only --mock will work. To mend that: ${fix}`,
      );
    }
  }
  return warnings;
}
