import { existsSync, readdirSync, rmSync } from "node:fs";
import { mkdir, rename, symlink } from "node:fs/promises";
import { basename, dirname, join, posix } from "node:path";
import type { FollowRequest } from "../../guest/code/index.js";
import { ID } from "../../guest/journal/index.js";
import type { WorkspaceSource } from "../../guest/support/index.js";
import { canonicalJson, clip, EXIT, oneLine, sandboxVariables, sha256, UserError } from "../../guest/support/index.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import type { SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { removeFolder } from "../support/folders.js";
import type { Home } from "../support/home.js";
import { shortId } from "../support/ids.js";
import { type Origin, writeNote } from "../workspaces/origin.js";
import { refsOfOrigin } from "../workspaces/workspace-files.js";
import { copiedWorkspaceOf, mirrorNameOf, type Workspaces } from "../workspaces/workspaces.js";
import { agentCommand } from "./agent-command.js";
import type { Driver, GuestPaths, SandboxDirs, SandboxSpec } from "./driver.js";
import type { Lease, SandboxRequest } from "./lease.js";
import { runTethered } from "./short-command.js";

const SHOWN_OUTPUT = 4000;

/** Makes sandboxes' folders, with their workspaces set up and up to date. Once a guest has them, the host makes nothing inside. */
export class SandboxFolders {
  constructor(
    private readonly home: Home,
    private readonly store: Store,
    private readonly workspaces: Workspaces,
  ) {}

  /** Returns the daemon's own folders that the sandbox reads. A sandbox whose agent has lost its workspace still needs its mirror. */
  readOnlyDirsOf({
    id,
    deployment,
    agent,
    origin,
    checkout,
  }: Pick<SandboxRequest, "id" | "deployment" | "agent" | "origin" | "checkout">): Pick<
    SandboxDirs,
    "source" | "setUps"
  > {
    const workspace = copiedWorkspaceOf(deployment, agent);
    const known = this.workspaces.noteOf(id)?.now ?? origin;
    const mirror = workspace ? mirrorNameOf(deployment, workspace) : known?.mirror;
    return {
      source: mirror && this.workspaces.mirror(deployment.name, mirror).dir,
      setUps:
        workspace?.setup &&
        this.workspaces.setUpsOf({ project: deployment.name, agent }, known ? known.isForeign : checkout !== undefined),
    };
  }

  sourceOf(
    { id, project, agent }: Pick<SandboxRow, "id" | "project" | "agent">,
    paths: GuestPaths,
  ): WorkspaceSource | undefined {
    const now = this.workspaces.noteOf(id)?.now;
    const workspace = this.store.projects.known(project).spec.agents[agent]?.workspace;
    if (!now || workspace?.mode === "mount")
      return workspace && { target: workspace.target, isMounted: workspace.mode === "mount" };
    const { pin, target, setUp } = now;
    const known = [pin.commit, pin.tree ?? `${pin.commit}^{tree}`];
    const isShared = this.store.sandboxes.get(id)?.policy !== "new";
    return {
      target,
      known,
      isShared,
      withheld: pin.withheld,
      setUp: setUp && workspace?.setup && posix.join(paths.setUps, setUp),
    };
  }

  /** Says whether somebody has deleted its workspace, or all that was in it. */
  isLost(id: string): boolean {
    const workspace = this.home.workspaceOf(id);
    if (!existsSync(join(this.home.sandboxDir(id), "data")) || !existsSync(workspace)) return true;
    return this.workspaces.noteOf(id) !== undefined && readdirSync(workspace).length === 0;
  }

  /** Resolves to whether its workspace is a new one. */
  async make(spec: SandboxSpec, driver: Driver, request: SandboxRequest): Promise<boolean> {
    const { id, deployment, agent, signal } = request;
    const { workspace, data, runs, source, setUps } = spec.dirs;
    const files = this.workspaces.filesOf(id, spec);
    for (const dir of [runs, setUps]) if (dir) await mkdir(dir, { recursive: true });
    const isNew = this.isLost(id);
    if (isNew) {
      await removeFolder(workspace); // What a crash left half made.
      rmSync(join(this.home.sandboxDir(id), "workspace.json"), { force: true });
      if (copiedWorkspaceOf(deployment, agent)) await files.make(await this.originFor(request, driver, spec), signal);
      else await this.makeEmpty(spec, driver);
    } else {
      await files.grow(signal);
      if (source) await this.moveToMirror(spec, basename(source));
    }
    if (existsSync(data)) return isNew;
    await mkdir(spec.dirs.home, { recursive: true });
    for (const name of ["state/workflows/runs", "runtime", "logs", "home"])
      await mkdir(join(`${data}.partial`, name), { recursive: true });
    await rename(`${data}.partial`, data);
    return true;
  }

  /** The repository is the guest's, so the merging is done in the sandbox. */
  async follow(lease: Lease, spec: SandboxSpec, driver: Driver, request: SandboxRequest): Promise<void> {
    const { id, deployment, agent, signal, jobId = "" } = request;
    const workspace = copiedWorkspaceOf(deployment, agent);
    if (!workspace || workspace.refresh === "never") return;
    const note = this.workspaces.noteOf(id);
    const from = note?.now;
    const to = { ...(await this.originFor(request, driver, spec)), target: from?.target ?? workspace.target };
    const refs = await refsOfOrigin(this.workspaces.mirror(spec.project, to.mirror), to);
    const followed = sha256(canonicalJson([to, refs]));
    if (followed === note?.followed) return;

    const { paths } = lease;
    const order: FollowRequest = {
      ...{ top: posix.join(paths.workspace, to.target), objects: posix.join(paths.source, "objects"), refs },
      ...{ from: from?.pin, to: to.pin, included: [from?.included, to.included] as FollowRequest["included"] },
      setUp: to.setUp && to.setUp !== from?.setUp ? posix.join(paths.setUps, to.setUp) : undefined,
    };
    const given = {
      argv: ["node", posix.join(paths.guest, "follow.js")],
      stdin: JSON.stringify(order),
      env: sandboxVariables({ jobId }),
    };
    // It is not stopped halfway, which would leave the workspace between two states.
    const done = await runTethered(
      lease.supervisor,
      agentCommand({ store: this.store, deployment, agent }, lease, given),
    );
    for (const runId of done.runIds.filter((one) => ID.test(one))) {
      request.onRun?.(runId);

      request.onChange?.(
        "conflict",
        `its own work conflicts with the source in ${clip(oneLine(done.stdout), 2000)}, so it starts clean. The work is kept: agent-compose workflow fetch ${runId}`,
      );
    }
    if (done.exitCode !== 0)
      throw new UserError(
        `the workspace of sandbox ${shortId(id)} could not follow its source: ${clip(done.output, SHOWN_OUTPUT)}`,
        EXIT.failed,
      );
    writeNote(this.home.sandboxDir(id), { ...note, now: to, followed });
    if (canonicalJson(from?.pin) !== canonicalJson(to.pin))
      request.onChange?.("refreshed", `now at ${to.pin.commit.slice(0, 12)}`);
    signal?.throwIfAborted();
  }

  /** The local driver mounts nothing, so there a link stands for a mounted workspace. */
  private async makeEmpty({ dirs, mounts }: SandboxSpec, driver: Driver): Promise<void> {
    const [mount] = driver.guestPaths(dirs).workspace === dirs.workspace ? mounts : [];
    const path = join(dirs.workspace, mount ? posix.relative("/workspace", mount.target) : ".");
    await mkdir(mount ? dirname(path) : path, { recursive: true });
    if (mount) await symlink(mount.source, path);
  }

  private async moveToMirror(spec: SandboxSpec, name: string): Promise<void> {
    const note = this.workspaces.noteOf(spec.id);
    if (note && note.now.mirror !== name)
      writeNote(this.home.sandboxDir(spec.id), {
        ...note,
        now: await this.workspaces.inMirrorNamed(spec.project, name, note.now),
      });
    await this.workspaces.inMirror(spec.project, name, async (mirror) =>
      this.workspaces.filesOf(spec.id, spec).link(mirror),
    );
  }

  private async originFor(request: SandboxRequest, driver: Driver, { project, image }: SandboxSpec): Promise<Origin> {
    const { deployment, agent, checkout, signal } = request;
    const workspace = copiedWorkspaceOf(deployment, agent) as WorkspaceSpec;
    const found = request.origin
      ? await this.workspaces.inMirrorNamed(project, mirrorNameOf(deployment, workspace), request.origin)
      : await this.workspaces.fetch(deployment, workspace, checkout, signal);
    const origin = { ...found, setUp: undefined };
    return { ...origin, setUp: await request.setUp?.(origin, await driver.imageIdOf(image)) };
  }
}
