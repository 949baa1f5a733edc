import { existsSync, mkdirSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, posix, relative, resolve } from "node:path";
import { JOB_WORKSPACE } from "../../guest/executors/index.js";
import { didYouMean, isInside, UserError } from "../../guest/support/index.js";
import type { Definition } from "../compose/deployment.js";
import type { AgentSpec, ComposeSpec } from "../compose/schema.js";
import type { Home } from "../support/home.js";
import { workspaceSource } from "../workspaces/folder-source.js";
import type { DockerEngine } from "./docker/engine.js";
import type { Mount } from "./driver.js";

/** Returns docker's name for a volume. One that the project does not declare is taken as it is. */
function dockerName({ name: project, volumes = {} }: ComposeSpec, key: string): string {
  const declared = Object.hasOwn(volumes, key) ? volumes[key] : undefined;
  return declared?.name ?? (declared && !declared.external ? `${project}_${key}` : key);
}

/** Returns the mount of a mounted workspace. The files from which `up` reads keys are covered over. */
export function workspaceMountsOf(definition: Definition, { workspace }: AgentSpec): Mount[] {
  if (workspace?.mode !== "mount") return [];
  const [source, target] = [workspaceSource(definition, workspace), posix.resolve("/workspace", workspace.target)];
  const keyFiles = definition.envFiles
    .filter(existsSync)
    .map((file) => realpathSync(file))
    .filter((file) => isInside(source, file));
  return [
    { type: "bind", source, target, readOnly: workspace.read_only === true },
    ...keyFiles.map(
      (file): Mount => ({
        type: "bind",
        source: "/dev/null",
        target: posix.join(target, relative(source, file)),
        readOnly: true,
      }),
    ),
  ];
}

export function mountsOf({ file, spec }: Definition, agent: AgentSpec): Mount[] {
  return (agent.volumes ?? []).map(({ type, source, target, read_only: readOnly }) => ({
    type,
    source:
      type === "bind" ? resolve(dirname(file), source.replace(/^~(?=\/|$)/, homedir())) : dockerName(spec, source),
    target,
    readOnly,
  }));
}

/** A worktree's container has its own checkout at `/workspace`. What the job's sandbox has there, it can read at another path. */
export function worktreeMountsOf(mounts: Mount[], jobWorkspace: string): Mount[] {
  const workspace: Mount = { type: "bind", source: jobWorkspace, target: "/workspace", readOnly: true };
  return [...(mounts.some(({ target }) => target === workspace.target) ? [] : [workspace]), ...mounts].map((mount) =>
    isInside(workspace.target, mount.target)
      ? { ...mount, target: posix.join(JOB_WORKSPACE, posix.relative(workspace.target, mount.target)), readOnly: true }
      : mount,
  );
}

/** Makes the volumes and folders that an agent mounts. It refuses those that would undo the sandbox. */
export async function prepareVolumes(
  home: Home,
  engine: DockerEngine,
  definition: Definition,
  agent: AgentSpec,
): Promise<void> {
  const { spec, settings } = definition;
  const declared = Object.entries(spec.volumes ?? {});
  const socket = /^unix:\/\/(.*)/.exec(settings.dockerHost ?? "")?.[1] ?? "/var/run/docker.sock";
  for (const { type, source } of [...workspaceMountsOf(definition, agent), ...mountsOf(definition, agent)]) {
    if (type === "bind") {
      prepareBind(source, home.path, socket);
      continue;
    }
    if (await engine.tolerant((docker) => docker.getVolume(source).inspect())) continue;
    const volume = declared.find(([key]) => dockerName(spec, key) === source)?.[1];
    if (!volume || volume.external) {
      const hint = didYouMean(source, volume ? [] : declared.map(([key]) => key));
      throw new UserError(
        `Docker has no volume ${source}: create it, or declare it under volumes without external.${hint}`,
      );
    }
    await engine.ask((docker) =>
      docker.createVolume({ Name: source, Labels: volume.labels, DriverOpts: volume.options }),
    );
  }
}

function prepareBind(source: string, home: string, dockerSocket: string): void {
  if (!existsSync(source)) mkdirSync(source, { recursive: true });
  const real = realpathSync(source);
  if (isInside(real, realpathSync(home)) || isInside(realpathSync(home), real))
    throw new UserError(
      `${source} cannot be mounted: it overlaps ${home}, where the daemon keeps its keys and its socket`,
    );
  const holdsSocket = existsSync(dockerSocket) && isInside(real, realpathSync(dockerSocket));
  if (holdsSocket || (statSync(real).isSocket() && real.endsWith("docker.sock")))
    throw new UserError(`${source} cannot be mounted: Docker's socket would give the sandbox this whole machine`);
}
