import { dirname, join, resolve } from "node:path";
import { setUpNameOf } from "../../guest/code/index.js";
import type { SetUpCommand } from "../../guest/support/index.js";
import { canonicalJson, sha256 } from "../../guest/support/index.js";
import type { Definition, Deployment } from "../compose/deployment.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import type { Home } from "../support/home.js";
import { Serial } from "../support/serial.js";
import { addressOf } from "./fetch-source.js";
import { fetchFolderSource, fetchZipSource } from "./folder-source.js";
import { fetchGitSource } from "./git-source.js";
import { Mirror } from "./mirror.js";
import { type Origin, readNote, type WorkspaceNote } from "./origin.js";
import { WorkspaceFiles } from "./workspace-files.js";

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

export const setUpCommandOf = ({
  setup,
  setup_inputs: inputs,
}: Partial<WorkspaceSpec> = {}): SetUpCommand | undefined => (setup ? { command: setup, inputs } : undefined);

/** Returns the name of a set-up's result. One event's commit could otherwise leave something for the next. */
export const resultNameOf = ({ environment, mirror, target, setUpRoot, isForeign, pin }: Origin): string =>
  sha256(canonicalJson([environment, mirror, target, setUpRoot, isForeign && pin.commit])).slice(0, 24);

/** Two agents share a mirror only if each may read all that is in it. */
export function mirrorNameOf({ file }: Definition, { provider, url, path = ".", include }: WorkspaceSpec): string {
  return sha256(
    canonicalJson([
      provider === "file" ? resolve(dirname(file), path) : addressOf(String(url), dirname(file)),
      provider,
      provider === "http" ? path : include,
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
          : await (workspace.provider === "http" ? fetchZipSource : fetchFolderSource)(
              mirror,
              this.home,
              deployment,
              workspace,
              signal,
            )),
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

  /** Returns an agent's pool of checkouts for one mirror. Those of its workspaces and of its worktrees are kept apart. */
  poolOf({ project, agent }: WorkspaceOwner, mirror: string, use: "workspaces" | "worktrees"): string {
    return join(this.home.poolsDir(project), `${agent}.${mirror}.${use}`);
  }

  /** Resolves to a name that changes with all that a workspace's commands run on, beside its code. */
  async environmentOf(project: string, workspace: WorkspaceSpec, origin: Origin, imageId: string): Promise<string> {
    const setUp = setUpCommandOf(workspace);
    const trees = [origin.pin.tree ?? origin.pin.commit, origin.included].flatMap((tree) => tree ?? []);
    const name = setUp && (await setUpNameOf(this.mirror(project, origin.mirror).git, trees, setUp));
    return sha256(canonicalJson([imageId, name])).slice(0, 24);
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
