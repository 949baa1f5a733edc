import { dirname, join, resolve } from "node:path";
import { filesOfTree, inputsMatcher } from "../../guest/code/index.js";
import { canonicalJson, sha256 } from "../../guest/support/index.js";
import type { Definition, Deployment } from "../compose/deployment.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import type { Home } from "../support/home.js";
import { Serial } from "../support/serial.js";
import { addressOf } from "./fetch-source.js";
import { fetchFolderSource } from "./folder-source.js";
import { fetchGitSource } from "./git-source.js";
import { Mirror } from "./mirror.js";
import { type Origin, readNote, type WorkspaceNote } from "./origin.js";
import { WorkspaceFiles } from "./workspace-files.js";

const LOCKFILES =
  `package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb deno.lock uv.lock poetry.lock
  Pipfile.lock pdm.lock requirements*.txt Cargo.lock go.sum Gemfile.lock composer.lock gradle.lockfile mix.lock pubspec.lock
  packages.lock.json Package.resolved`
    .split(/\s+/)
    .map((name) => `**/${name}`);

/** Whose workspace it is. */
export interface WorkspaceOwner {
  project: string;
  agent: string;
}

/** The agent's workspace, if the daemon makes it. A mounted one is the user's own. */
export function copiedWorkspaceOf(definition: Definition, agent: string): WorkspaceSpec | undefined {
  const workspace = definition.spec.agents[agent]?.workspace;
  return workspace?.mode === "mount" ? undefined : workspace;
}

/** Two agents share a mirror only if each may read all that is in it. */
export function mirrorNameOf({ file }: Definition, { provider, url, path = ".", include }: WorkspaceSpec): string {
  return sha256(
    canonicalJson([
      provider === "git" ? addressOf(String(url), dirname(file)) : resolve(dirname(file), path),
      provider,
      include,
    ]),
  ).slice(0, 16);
}

/** The mirrors and set-ups of all projects, and the workspaces that are made from them. */
export class Workspaces {
  private readonly serial = new Serial();

  constructor(private readonly home: Home) {}

  mirror(project: string, name: string): Mirror {
    return new Mirror(join(this.home.sourcesDir(project), name));
  }

  /** Runs a task that writes to a mirror. */
  inMirror<T>(project: string, name: string, task: (mirror: Mirror) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const mirror = this.mirror(project, name);
    return this.serial.run(
      `${project} ${name}`,
      () => {
        mirror.unlock();
        return task(mirror);
      },
      signal,
    );
  }

  /** The source as it is now. */
  fetch(deployment: Deployment, workspace: WorkspaceSpec, checkout?: string, signal?: AbortSignal): Promise<Origin> {
    const name = mirrorNameOf(deployment, workspace);
    return this.inMirror(
      deployment.name,
      name,
      async (mirror) => ({
        ...(workspace.provider === "git"
          ? await fetchGitSource(mirror, workspace, dirname(deployment.file), checkout, signal)
          : await fetchFolderSource(mirror, this.home, deployment, workspace, signal)),
        mirror: name,
        target: workspace.target,
        isForeign: checkout !== undefined || undefined,
      }),
      signal,
    );
  }

  /** An origin from before the source's address changed, as the mirror of the new one has it. */
  async inMirrorNamed(project: string, name: string, origin: Origin): Promise<Origin> {
    if (origin.mirror === name) return origin;
    await this.inMirror(project, name, (mirror) =>
      mirror.make(async () => origin.pin.commit).then(() => mirror.adopt(this.mirror(project, origin.mirror))),
    );
    return { ...origin, mirror: name };
  }

  /** The set-ups of events' commits are kept apart, so that no other job's sandbox mounts them. */
  setUpsOf({ project, agent }: WorkspaceOwner, isForeign: boolean | undefined): string {
    return join(this.home.setUpsDir(project), isForeign ? `${agent}.events` : agent);
  }

  /** Changes with all that set-up's result depends on. `image` identifies where it runs. */
  async setUpNameOf(
    project: string,
    { setup, setup_inputs = LOCKFILES }: WorkspaceSpec,
    origin: Origin,
    image: string,
  ): Promise<string> {
    const { git } = this.mirror(project, origin.mirror);
    const isInput = inputsMatcher(setup_inputs);
    const trees = [origin.pin.tree ?? origin.pin.commit, origin.included].flatMap((tree) => tree ?? []);
    const inputs = (await Promise.all(trees.map((tree) => filesOfTree(git, tree)))).map((files) =>
      [...files].filter(([path]) => isInput(path)),
    );
    // One event's commit could otherwise leave something for the next.
    return sha256(
      canonicalJson([setup, image, origin.mirror, origin.target, inputs, origin.isForeign && origin.pin.commit]),
    ).slice(0, 24);
  }

  filesOf(sandboxId: string, owner: WorkspaceOwner): WorkspaceFiles {
    const setUpOf = ({ setUp, isForeign }: Origin): string | undefined =>
      setUp && join(this.setUpsOf(owner, isForeign), setUp);
    return new WorkspaceFiles(
      this.home.sandboxDir(sandboxId),
      ({ mirror }) => this.mirror(owner.project, mirror),
      setUpOf,
    );
  }

  noteOf(sandboxId: string): WorkspaceNote | undefined {
    return readNote(this.home.sandboxDir(sandboxId));
  }
}
