import { existsSync, readdirSync, rmSync } from "node:fs";
import { mkdir, rename, symlink, utimes } from "node:fs/promises";
import { basename, dirname, join, posix } from "node:path";
import type { FollowOrder, Provenance } from "../../guest/code/index.js";
import { ID } from "../../guest/journal/index.js";
import { canonicalJson, clip, MINUTE, oneLine, SANDBOX_ENV, sha256, UserError } from "../../guest/support/index.js";
import { agentOf } from "../compose/deployment.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import { type SandboxRow, SET_UP_TITLE } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { removeFolder } from "../support/folders.js";
import type { Home } from "../support/home.js";
import { idOf, shortId } from "../support/ids.js";
import { Serial } from "../support/serial.js";
import { type Origin, writeNote } from "../workspaces/origin.js";
import { refsOfOrigin } from "../workspaces/workspace-files.js";
import { copiedWorkspaceOf, mirrorNameOf, type Workspaces } from "../workspaces/workspaces.js";
import { agentCommand } from "./agent-command.js";
import type { Driver, GuestPaths, SandboxDirs, SandboxSpec } from "./driver.js";
import type { Lease, SandboxRequest } from "./lease.js";
import { runTethered } from "./short-command.js";

const SET_UP_MS = 60 * MINUTE;
const SHOWN_OUTPUT = 4000;

/** What set-up needs of the sandboxes, of which it uses one. */
export interface SetUpHost {
  acquire(request: SandboxRequest): Promise<Lease>;
  /** Ends all that runs in it, and leaves its files as they are. */
  halt(id: string): Promise<void>;
  remove(id: string): Promise<unknown>;
}

/** Makes sandboxes' folders, with their workspaces set up and up to date. Once a guest has them, the host makes nothing inside. */
export class SandboxFolders {
  private readonly serial = new Serial();

  constructor(
    private readonly home: Home,
    private readonly store: Store,
    private readonly workspaces: Workspaces,
    private readonly host: SetUpHost,
  ) {}

  /** The folders of the daemon's own that the sandbox reads. One whose agent has lost its workspace still needs its mirror. */
  lentTo({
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

  provenanceOf(
    { id, project, agent }: Pick<SandboxRow, "id" | "project" | "agent">,
    paths: GuestPaths,
  ): Provenance | undefined {
    const now = this.workspaces.noteOf(id)?.now;
    const workspace = this.store.projects.known(project).spec.agents[agent]?.workspace;
    if (!now || workspace?.mode === "mount")
      return workspace && { target: workspace.target, isMounted: workspace.mode === "mount" };
    const { pin, target, setUp } = now;
    const known = [pin.commit, pin.tree ?? `${pin.commit}^{tree}`];
    const isShared = this.store.sandboxes.get(id)?.policy !== "new";
    return { target, known, isShared, setUp: setUp && workspace?.setup && posix.join(paths.setUps, setUp) };
  }

  /** Whether somebody has deleted its workspace, or all that was in it. */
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
    const order: FollowOrder = {
      ...{ top: posix.join(paths.workspace, to.target), objects: posix.join(paths.source, "objects"), refs },
      ...{ from: from?.pin, to: to.pin, included: [from?.included, to.included] as FollowOrder["included"] },
      setUp: to.setUp && to.setUp !== from?.setUp ? posix.join(paths.setUps, to.setUp) : undefined,
    };
    const given = {
      argv: ["node", posix.join(paths.guest, "follow.js")],
      stdin: JSON.stringify(order),
      env: { [SANDBOX_ENV.jobId]: jobId },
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
        1,
      );
    writeNote(this.home.sandboxDir(id), { ...note, now: to, followed });
    if (canonicalJson(from?.pin) !== canonicalJson(to.pin))
      request.onChange?.("refreshed", `now at ${to.pin.commit.slice(0, 12)}`);
    signal?.throwIfAborted();
  }

  /** The local driver mounts nothing, so there a link stands for a mounted workspace. */
  private async makeEmpty({ dirs, mounts }: SandboxSpec, driver: Driver): Promise<void> {
    const [mount] = driver.guestPaths(dirs).workspace === dirs.workspace ? mounts : [];
    const place = join(dirs.workspace, mount ? posix.relative("/workspace", mount.target) : ".");
    await mkdir(mount ? dirname(place) : place, { recursive: true });
    if (mount) await symlink(mount.source, place);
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
    if (!workspace.setup) return origin;
    const setUp = await this.workspaces.setUpNameOf(project, workspace, origin, await driver.imageIdOf(image));
    const dir = join(this.workspaces.setUpsOf({ project, agent }, origin.isForeign), setUp);
    await this.serial.run(dir, async () =>
      existsSync(dir) ? utimes(dir, new Date(), new Date()) : this.runSetUp(request, workspace, origin, dir),
    );
    return { ...origin, setUp };
  }

  /** In a sandbox of its own, in which no agent ever works. What it adds to the checkout becomes `dir`. */
  private async runSetUp(
    { deployment, agent: name, signal, onChange }: SandboxRequest,
    workspace: WorkspaceSpec,
    origin: Origin,
    dir: string,
  ): Promise<void> {
    const own = agentOf(deployment, name);
    const agent = {
      ...own,
      network: workspace.setup_network ?? own.network,
      workspace: { ...workspace, setup: undefined },
    };
    const variant = {
      ...deployment,
      spec: { ...deployment.spec, agents: { ...deployment.spec.agents, [name]: agent } },
    };
    const id = idOf("sandbox", "set-up", dir);
    onChange?.("set_up", `running ${workspace.setup}`);
    await this.host.remove(id); // What a crash left.
    try {
      const lease = await this.host.acquire({
        id,
        deployment: variant,
        agent: name,
        policy: "kept",
        title: SET_UP_TITLE,
        origin,
        signal,
      });
      const given = { script: `set -e\n${workspace.setup}`, cwd: origin.target, timeoutMs: SET_UP_MS };
      const { exitCode, output } = await runTethered(
        lease.supervisor,
        agentCommand({ store: this.store, deployment: variant, agent: name }, lease, given),
        signal,
      );
      if (exitCode !== 0)
        throw new UserError(
          `the workspace's setup exited with code ${exitCode}: ${output.slice(-SHOWN_OUTPUT).trim()}`,
          1,
        );
      await this.host.halt(id);
      const files = this.workspaces.filesOf(id, { project: deployment.name, agent: name });
      await files.shrink(true);
      await files.giveAway(origin, dir);
    } finally {
      await this.host.remove(id);
    }
  }
}
