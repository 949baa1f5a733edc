import { existsSync, readdirSync } from "node:fs";
import { mkdir, rename, symlink } from "node:fs/promises";
import { basename, dirname, join, posix } from "node:path";
import type { FollowRequest } from "../../guest/code/index.js";
import { ID } from "../../guest/journal/index.js";
import type { WorkspaceSource } from "../../guest/support/index.js";
import { canonicalJson, clip, EXIT, oneLine, sandboxVariables, sha256, UserError } from "../../guest/support/index.js";
import { driverOf } from "../compose/agent-image.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import { withPresentLogin } from "../forge/agent-remote.js";
import type { SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import type { Home } from "../support/home.js";
import { shortId } from "../support/ids.js";
import { type Origin, writeNote } from "../workspaces/origin.js";
import type { WorkspaceFiles } from "../workspaces/workspace-files.js";
import { refsOfOrigin } from "../workspaces/workspace-files.js";
import { copiedWorkspaceOf, mirrorNameOf, setUpCommandOf, type Workspaces } from "../workspaces/workspaces.js";
import { agentCommand } from "./agent-command.js";
import type { Driver, GuestPaths, SandboxDirs, SandboxSpec } from "./driver.js";
import type { Lease, SandboxRequest } from "./lease.js";
import { isRetained } from "./retained.js";
import { runTethered } from "./short-command.js";

const SHOWN_OUTPUT = 4000;

/** Makes sandboxes' folders, with their workspaces set up and up to date. Once a guest has them, the host makes nothing inside. */
export class SandboxFolders {
  /** The checkouts that are on their way back, by their pools. */
  private readonly returning = new Map<string, Set<Promise<unknown>>>();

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

  /** Returns the folder of the runs that a sandbox can see. */
  runsDirOf(
    project: string,
    {
      id,
      agent,
      origin,
      isStrangers,
      jobId,
    }: Pick<SandboxRequest, "id" | "agent" | "origin" | "isStrangers" | "jobId">,
  ): string {
    const known = this.workspaces.noteOf(id)?.now ?? origin;
    return this.home.runsDir(project, agent, known ? known.strangerJob : isStrangers ? jobId : undefined);
  }

  /** The local driver would run a stranger's code as the user. */
  private isExposed(project: string, agent: string, { strangerJob }: Pick<Origin, "strangerJob">): boolean {
    const { spec, settings } = this.store.projects.known(project);
    const own = spec.agents[agent];
    return strangerJob !== undefined && own !== undefined && driverOf(own, settings) === "local";
  }

  sourceOf(
    { id, project, agent }: Pick<SandboxRow, "id" | "project" | "agent">,
    paths: GuestPaths,
  ): WorkspaceSource | undefined {
    const now = this.workspaces.noteOf(id)?.now;
    const workspace = this.store.projects.known(project).spec.agents[agent]?.workspace;
    if (!now || workspace?.mode === "mount")
      return workspace && { target: workspace.target, isMounted: workspace.mode === "mount" };
    const { pin, target, setUp, included, environment, mirror, isForeign } = now;
    const { policy, driver } = this.store.sandboxes.get(id) ?? {};
    return {
      ...{ target, included, environment, withheld: pin.withheld, isShared: policy !== "new" },
      known: [pin.commit, pin.tree ?? `${pin.commit}^{tree}`],
      setUp: setUp && workspace?.setup && posix.join(paths.setUps, setUp),
      ...(this.isExposed(project, agent, now) ? { onlyReads: true } : { setUpCommand: setUpCommandOf(workspace) }),
      pool:
        driver === "local" && !isForeign ? this.workspaces.poolOf({ project, agent }, mirror, "worktrees") : undefined,
    };
  }

  /** Says whether somebody has deleted its workspace, or all that was in it. */
  isLost(id: string): boolean {
    const workspace = this.home.workspaceOf(id);
    if (existsSync(`${workspace}.aside`)) return false;
    if (!existsSync(join(this.home.sandboxDir(id), "data")) || !existsSync(workspace)) return true;
    return this.workspaces.noteOf(id) !== undefined && readdirSync(workspace).length === 0;
  }

  /** Resolves to whether its workspace is a new one. */
  async make(spec: SandboxSpec, driver: Driver, request: SandboxRequest): Promise<boolean> {
    const { id, signal } = request;
    const { data, runs, source, setUps } = spec.dirs;
    const files = this.workspaces.filesOf(id, spec);
    for (const dir of [runs, setUps]) if (dir) await mkdir(dir, { recursive: true });
    const isNew = this.isLost(id);
    if (isNew) await this.makeWorkspace(files, spec, driver, request);
    else {
      await files.grow(signal);
      if (source) await this.moveToMirror(spec, basename(source));
      const now = this.workspaces.noteOf(id)?.now;
      if (now?.setUpRoot && isLocal(driver)) await files.returnTo(now.setUpRoot, now);
    }
    if (existsSync(data)) return isNew;
    await mkdir(spec.dirs.home, { recursive: true });
    for (const name of ["state/workflows/runs", "runtime", "logs", "home"])
      await mkdir(join(`${data}.partial`, name), { recursive: true });
    await rename(`${data}.partial`, data);
    return true;
  }

  private async makeWorkspace(
    files: WorkspaceFiles,
    spec: SandboxSpec,
    driver: Driver,
    request: SandboxRequest,
  ): Promise<void> {
    const { id, deployment, agent, policy, checkout, origin, signal, root, parentId, isUnpooled } = request;
    const workspace = copiedWorkspaceOf(deployment, agent);
    await files.clear();
    if (!workspace || (parentId && !origin)) return this.makeEmpty(spec, driver);
    // A folder that has held a stranger's code is never used again. A retained container keeps its files its own.
    const isForeign = checkout !== undefined || origin?.isForeign;
    const row = this.store.sandboxes.get(id) as SandboxRow;
    if (policy === "new" && !isForeign && !isUnpooled && !isRetained(this.store, row)) {
      const pool = this.workspaces.poolOf(spec, mirrorNameOf(deployment, workspace), useOf(row));
      await files.join(pool, this.returningTo(row));
    }
    try {
      await files.make(await this.originFor(request, driver, spec), signal, root);
    } catch (error) {
      await files.clear();
      throw error;
    }
  }

  /** A worktree's sandbox is kept only for a call that was interrupted, and that goes on in those very files. */
  shrink(row: SandboxRow): Promise<void> {
    const files = this.workspaces.filesOf(row.id, row);
    return row.parent_id ? files.detach() : this.whileReturning(row, files.shrink());
  }

  /** Lets the agent's next workspace wait for the checkout that `task` gives back. */
  whileReturning<T>(row: SandboxRow, task: Promise<T>): Promise<T> {
    const all = this.returningTo(row);
    const settled: Promise<unknown> = task.catch(() => undefined).then(() => all.delete(settled));
    all.add(settled);
    return task;
  }

  private returningTo(row: SandboxRow): Set<Promise<unknown>> {
    const key = `${row.project} ${row.agent} ${useOf(row)}`;
    const all = this.returning.get(key) ?? new Set();
    this.returning.set(key, all);
    return all;
  }

  /**
   * Brings a workspace that is there up to date: with its source if `followsSource`, and else only with the set-up that is
   * deployed now. The repository is the guest's, so that is done in the sandbox.
   */
  async follow(
    lease: Lease,
    spec: SandboxSpec,
    driver: Driver,
    request: SandboxRequest,
    followsSource: boolean,
  ): Promise<void> {
    const { id, deployment, agent, signal, jobId = "" } = request;
    const [workspace, note] = [copiedWorkspaceOf(deployment, agent), this.workspaces.noteOf(id)];
    const from = note?.now;
    if (!workspace || !(followsSource || from)) return;
    const to = await this.originFor(followsSource ? request : { ...request, origin: from }, driver, spec, from?.target);
    const refs = followsSource ? await refsOfOrigin(this.workspaces.mirror(spec.project, to.mirror), to) : undefined;
    const followed = refs ? sha256(canonicalJson([to, refs])) : note?.followed;
    if (followed === note?.followed && to.setUp === from?.setUp)
      return writeNote(this.home.sandboxDir(id), { ...note, now: to });

    const { paths } = lease;
    const layerOf = (origin?: Origin): string | undefined => origin?.setUp && posix.join(paths.setUps, origin.setUp);
    const order: FollowRequest = {
      ...{ top: posix.join(paths.workspace, to.target), objects: posix.join(paths.source, "objects"), refs },
      ...{ from: from?.pin, to: to.pin, included: [from?.included, to.included] as FollowRequest["included"] },
      setUp: to.setUp && to.setUp !== from?.setUp ? { from: layerOf(from), to: layerOf(to) } : undefined,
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

  /** Resolves to what a workspace is made from, once the result of its set-up is there. */
  async originFor(
    request: SandboxRequest,
    driver: Driver,
    { project, image }: Pick<SandboxSpec, "project" | "image">,
    target?: string,
  ): Promise<Origin> {
    const { id, deployment, agent, checkout, signal } = request;
    const workspace = copiedWorkspaceOf(deployment, agent) as WorkspaceSpec;
    const found = request.origin
      ? await this.workspaces.inMirrorNamed(project, mirrorNameOf(deployment, workspace), request.origin)
      : await this.workspaces.fetch(
          deployment,
          await withPresentLogin(workspace, this.store.projects.known(project), agent),
          checkout,
          signal,
        );
    const strangerJob = found.strangerJob ?? (request.isStrangers ? request.jobId : undefined);
    const setUp = this.isExposed(project, agent, { strangerJob }) ? undefined : request.setUp;
    const origin: Origin = {
      ...found,
      strangerJob,
      target: target ?? found.target,
      setUp: undefined,
      setUpRoot: setUp && isLocal(driver) ? this.workspaces.filesOf(id, { project, agent }).root : undefined,
      environment: await this.workspaces.environmentOf(project, workspace, found, await driver.imageIdOf(image)),
    };
    return { ...origin, setUp: await setUp?.(origin) };
  }
}

const useOf = ({ parent_id }: SandboxRow): "workspaces" | "worktrees" => (parent_id ? "worktrees" : "workspaces");

/** Its sandboxes see the host's own paths. */
const isLocal = (driver: Driver): boolean => driver.setUpImages === undefined;
