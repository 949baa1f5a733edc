import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import { EXIT, messageOf, UserError } from "../../guest/support/index.js";
import { driverOf, imageOf } from "../compose/agent-image.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf } from "../compose/deployment.js";
import { sandboxAccessOf } from "../compose/exposure.js";
import type { Caller } from "../gateway/exchange.js";
import type { GatewayHandler } from "../gateway/gateway.js";
import { modelSettingOf } from "../gateway/models.js";
import type { NewSandboxRow, SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { removeFolder } from "../support/folders.js";
import type { Home } from "../support/home.js";
import { shortId } from "../support/ids.js";
import { Serial } from "../support/serial.js";
import type { WorkspaceFiles } from "../workspaces/workspace-files.js";
import { copiedWorkspaceOf, Workspaces } from "../workspaces/workspaces.js";
import {
  type Driver,
  DriverUnavailable,
  type Loss,
  type SandboxDirs,
  type SandboxSpec,
  type SetUpName,
} from "./driver.js";
import type { DriverAddress, Drivers } from "./drivers.js";
import { SandboxFolders } from "./folders.js";
import { installGuestBundle } from "./guest-bundle.js";
import type { Lease, SandboxFacts, SandboxRequest } from "./lease.js";
import { isTakenAsItIs, planLease } from "./lease.js";
import { servicesOf } from "./proxies.js";
import { isRetained } from "./retained.js";
import { notedSetUpOf, setUpImageFor } from "./set-up-image.js";
import { SupervisorClient } from "./supervisor-client.js";
import { mountsOf, workspaceMountsOf, worktreeMountsOf } from "./volumes.js";

const BUSY_POLL_MS = 500;
/** This file in a sandbox's folder holds the protocol of the programs that it was started with. */
const GUEST_MARK = "started";
/** Raise this when a sandbox that an earlier release started could no longer run this daemon's commands. */
const GUEST_PROTOCOL = "3";

interface Channel {
  supervisor: SupervisorClient;
  fingerprint: string;
}

interface Found {
  row: NewSandboxRow;
  driver: Driver;
  /** Only a running sandbox has one. */
  channel?: Channel;
}

/** Brings sandboxes up and takes them down. Which jobs use one is in the store, and so outlives a crash. */
export class Sandboxes {
  readonly guestDir: string;
  readonly workspaces: Workspaces;
  private readonly folders: SandboxFolders;
  private readonly serial = new Serial();
  private readonly channels = new Map<string, Channel>();

  constructor(
    private readonly home: Home,
    private readonly store: Store,
    private readonly drivers: Drivers,
    private readonly logger: Logger,
    private readonly gatewayFor: (caller: Caller) => GatewayHandler,
  ) {
    this.workspaces = new Workspaces(home);
    this.folders = new SandboxFolders(home, store, this.workspaces);
    this.guestDir = installGuestBundle(home);
  }

  /** A sandbox that has to be replaced is first left to the jobs that are working in it. */
  async acquire(request: SandboxRequest): Promise<Lease> {
    for (let told = false; ; told = true) {
      const lease = await this.serial.run(request.id, () => this.lease(request), request.signal);
      if (lease) return lease;
      if (!told) request.onChange?.("waiting", "has to be replaced, once the jobs that are using it have ended");
      await sleep(BUSY_POLL_MS, undefined, { signal: request.signal });
    }
  }

  /** Connects to a sandbox again, and starts nothing. It throws `DriverUnavailable` while nothing can be known. */
  rejoin(id: string): Promise<Lease | Loss> {
    return this.serial.run(id, async () => {
      const row = this.store.sandboxes.get(id);
      if (!row) return { why: "it was removed" };
      const driver = await this.drivers.at(row);
      const channel = await this.channelTo(row, driver);
      if (channel) return this.leaseOf(row, driver, channel);
      if (row.status === "running") this.store.sandboxes.setStatus(id, "failed");
      return driver.explainLoss(id);
    });
  }

  /** Resolves to a project's sandboxes, with the status that their drivers report now. */
  async list(project: string): Promise<SandboxRow[]> {
    await this.checkRunning(project);
    return this.store.sandboxes.of(project);
  }

  /** Marks as failed those that the store has as running, and their drivers do not. */
  async checkRunning(project: string): Promise<void> {
    const rows = this.store.sandboxes.runningIn(project).filter(({ id }) => !this.channels.get(id)?.supervisor.isOpen);
    for (const address of driversOf(rows)) {
      const instances = await (await this.drivers.at(address)).list(project);
      const running = new Set(instances.filter((instance) => instance.running).map((instance) => instance.sandboxId));
      for (const row of rows) {
        const lost = sameDriver(row, address) && !running.has(row.id) && !this.channels.get(row.id)?.supervisor.isOpen;
        if (lost && this.store.sandboxes.get(row.id)?.updated_at === row.updated_at)
          this.store.sandboxes.setStatus(row.id, "failed");
      }
    }
  }

  /** Resolves to whether it was stopped. `when` is asked at a moment when no job can be taking the sandbox. */
  stop(id: string, when: (row: SandboxRow) => boolean = () => true): Promise<boolean> {
    return this.serial.run(id, async () => {
      const row = this.store.sandboxes.get(id);
      if (!row || row.status === "stopped" || !when(row)) return false;
      await this.takeDown(id, await this.drivers.at(row), isRetained(this.store, row));
      void this.shrink(id);
      return true;
    });
  }

  driverFor(request: SandboxRequest): Promise<Driver> {
    return this.drivers.at(addressFor(request));
  }

  /** Ends all that runs in a sandbox, and leaves its files as they are. */
  halt(id: string): Promise<void> {
    return this.serial.run(id, async () => {
      const row = this.store.sandboxes.get(id);
      if (row) await this.takeDown(id, await this.drivers.at(row));
    });
  }

  /** Keeps no more of a stopped sandbox's workspace than what differs. It never rejects. */
  shrink(id: string): Promise<void> {
    return this.whileStopped(id, (_files, row) => this.folders.shrink(row)).catch((error) =>
      this.logger.error({ err: error, sandbox: id }, "could not shrink a workspace"),
    );
  }

  /** Resolves when a stopped sandbox's files can be read: all of them if `whole`, and else those that differ. */
  settle(id: string, whole: boolean): Promise<void> {
    return this.whileStopped(id, async (files) => {
      if (!whole) return;
      await files.grow();
      this.store.sandboxes.touch(id);
    });
  }

  private async whileStopped(
    id: string,
    task: (files: WorkspaceFiles, row: SandboxRow) => Promise<void>,
  ): Promise<void> {
    return this.serial.run(id, async () => {
      const row = this.store.sandboxes.get(id);
      if (row?.status === "stopped") await task(this.workspaces.filesOf(id, row), row);
    });
  }

  /** Stops a sandbox as `stop` does, and deletes its workspace and home too. */
  remove(id: string, when: (row: SandboxRow) => boolean = () => true): Promise<boolean> {
    return this.serial.run(id, async () => {
      const row = this.store.sandboxes.get(id);
      if (!row || !when(row)) return false;
      if (row.status !== "stopped" || isRetained(this.store, row)) await this.takeDown(id, await this.drivers.at(row));
      // The data folder goes first: without it, whatever else is left counts as half made.
      await removeFolder(this.dirsOf(row).data);
      await this.workspaces.filesOf(id, row).clear();
      await removeFolder(this.home.sandboxDir(id));
      this.store.sandboxes.delete(id);
      return true;
    });
  }

  /** Removes a sandbox that no job is to remember. It resolves once the container is gone, and the files go meanwhile. */
  async discard(id: string): Promise<void> {
    const row = this.store.sandboxes.get(id);
    if (!row) return;
    const halted = this.halt(id).then(() => this.store.jobs.forgetSandbox(id));
    this.folders
      .whileReturning(row, this.remove(id))
      .catch((error) => this.logger.error({ err: error, sandbox: id }, "could not remove a sandbox"));
    await halted;
  }

  /** Takes down a project's instances, but for those that `keep` names. It goes by their labels, to miss none. */
  async stopAll(
    project: string,
    keep: (id: string) => boolean = () => false,
  ): Promise<{ id: string; error?: string }[]> {
    const rows = this.store.sandboxes.of(project);
    const results: { id: string; error?: string }[] = [];
    for (const address of this.driversOfProject(this.store.projects.known(project))) {
      const driver = await this.drivers.at(address);
      const believed = rows.filter((row) => sameDriver(row, address) && row.status !== "stopped").map((row) => row.id);
      const found = await driver.list(project).catch(() => []);
      const all = [...new Set([...believed, ...found.map((instance) => instance.sandboxId)])];
      const stops = all
        .filter((id) => !keep(id))
        .map((id) =>
          this.serial
            .run(id, () => this.takeDown(id, driver))
            .then(
              () => {
                void this.shrink(id);
                return { id };
              },
              (error) => ({ id, error: messageOf(error) }),
            ),
        );
      results.push(...(await Promise.all(stops)));
      if (!all.some(keep)) await driver.clear(project).catch(() => undefined); // What is left is empty, and is used again.
    }
    return results;
  }

  /** Resolves to a project's instances that the store knows nothing of, each with a way to remove it. */
  async orphansOf({ name, settings }: Deployment): Promise<{ id: string; remove(): Promise<void> }[]> {
    const driver = await this.drivers.at({
      driver: settings.driver ?? "docker",
      docker_host: settings.dockerHost ?? null,
    });
    return (await driver.list(name))
      .filter(({ sandboxId }) => !this.store.sandboxes.get(sandboxId))
      .map(({ sandboxId: id }) => ({ id, remove: () => driver.remove(id) }));
  }

  /** Removes what the project's drivers keep that nothing needs. An engine that is away is left for the next time. */
  async tidy(deployment: Deployment, isNeeded: (name: SetUpName) => boolean): Promise<void> {
    for (const address of this.driversOfProject(deployment))
      await (await this.drivers.at(address))
        .tidy(deployment.name, isNeeded)
        .catch((error) => error instanceof DriverUnavailable || Promise.reject(error));
  }

  /** What a project's sandboxes shared is still there when the last of them has been removed. */
  private driversOfProject(deployment: Deployment): DriverAddress[] {
    const { name, spec } = deployment;
    const enabled = Object.keys(spec.agents).filter((agent) => spec.agents[agent]?.enabled);
    return driversOf([...this.store.sandboxes.of(name), ...enabled.map((agent) => addressFor({ deployment, agent }))]);
  }

  /** Resolves to the supervisor of any running sandbox that has this folder of runs. */
  async anySupervisorOf(project: string, runsDir: string): Promise<SupervisorClient | undefined> {
    for (const row of this.store.sandboxes.runningIn(project)) {
      const found = this.folders.runsDirOf(project, row) === runsDir && (await this.rejoin(row.id));
      if (found && "supervisor" in found) return found.supervisor;
    }
    return undefined;
  }

  isInUse(id: string, exceptByJob?: string): boolean {
    return this.store.jobs.usersOf(id).some((jobId) => jobId !== exceptByJob);
  }

  /** Resolves to nothing if the sandbox has to be replaced and is in use. */
  private async lease(request: SandboxRequest): Promise<Lease | undefined> {
    const before = await this.find(request.id);
    const facts = this.factsOf(request, before);
    const running = before?.channel && { ...before, channel: before.channel };
    if (running && isTakenAsItIs(facts)) return this.handOut(request, running);

    const address = addressFor(request);
    const driver = await this.drivers.at(address);
    const willFollow =
      request.follows === true && copiedWorkspaceOf(request.deployment, request.agent)?.refresh !== "never";
    const spec = this.specOf(
      request,
      facts.wasLost ? undefined : await setUpImageFor(this.workspaces, this.folders, request, driver, willFollow),
    );
    const fingerprint = await driver.fingerprint(spec);
    const isUnchanged = running?.channel.fingerprint === fingerprint && sameDriver(running.row, address);
    const plan = planLease(facts, isUnchanged && (await driver.hasServicesRunning(spec)));
    if (plan === "wait") return undefined;
    const follow = async (found: Required<Found>): Promise<Lease | undefined> => {
      if (facts.isShared || request.follows === undefined) return this.handOut(request, found);
      await this.folders.follow(this.leaseOf(spec, driver, found.channel), spec, driver, request, willFollow);
      // The source's new state may have another set-up, which is another image.
      if (notedSetUpOf(this.workspaces, request, driver) === spec.setUp) return this.handOut(request, found);
      this.store.sandboxes.setStatus(spec.id, "running");
      return this.lease({ ...request, follows: undefined });
    };
    if (plan === "reuse" && running) return follow(running);

    const row = await this.startAfresh(request, before, address, spec);
    const { isNew, channel } = await this.bringUp(spec, driver, fingerprint, request, before?.row.status === "stopped");
    request.onChange?.(isNew ? "created" : "resumed", whyStarted(facts, isUnchanged));
    if (isNew) return this.handOut(request, { row, driver, channel });
    return follow({ row, driver, channel }).finally(() => {
      // After a failure, the housekeeper then stops it.
      if (this.store.sandboxes.get(row.id)?.status === "pending") this.store.sandboxes.setStatus(row.id, "running");
    });
  }

  private async find(id: string): Promise<Found | undefined> {
    const row = this.store.sandboxes.get(id);
    if (!row) return undefined;
    const driver = await this.drivers.at(row);
    return { row, driver, channel: await this.channelTo(row, driver) };
  }

  private factsOf({ id, jobId, keepsRunning = false }: SandboxRequest, found: Found | undefined): SandboxFacts {
    const { row } = found ?? {};
    const hadFolders =
      row !== undefined && row.status !== "pending" && (row.status !== "failed" || existsSync(this.dirsOf(row).data));
    const mark = join(this.home.sandboxDir(id), GUEST_MARK);
    return {
      isRunning: found?.channel !== undefined,
      wasLost: hadFolders && this.folders.isLost(id),
      keepsRunning,
      isCompatible: existsSync(mark) && readFileSync(mark, "utf8") === GUEST_PROTOCOL,
      isShared: this.isInUse(id, jobId),
    };
  }

  /** Takes down what there was of a sandbox, and records it as pending. */
  private async startAfresh(
    { policy, jobId, title, parentId }: SandboxRequest,
    before: Found | undefined,
    address: DriverAddress,
    { id, project, agent, image }: SandboxSpec,
  ): Promise<Found["row"]> {
    if (before && before.row.status !== "stopped") await this.takeDown(id, before.driver);
    const row: Found["row"] = {
      ...{ ...address, id, project, agent, policy, title: title ?? null, status: "pending" },
      image: address.driver === "docker" ? image : null,
      job_id: jobId ?? before?.row.job_id ?? null,
      parent_id: parentId ?? before?.row.parent_id ?? null,
    };
    this.store.sandboxes.save(row);
    return row;
  }

  private handOut(
    { id, policy, jobId, title, isVisit }: SandboxRequest,
    { row, driver, channel }: Required<Found>,
  ): Lease {
    const job_id = (!isVisit && jobId) || row.job_id;
    this.store.sandboxes.save({ ...row, policy, job_id, title: title ?? null, status: "running" });
    if (jobId) this.store.jobs.addSandbox(jobId, id);
    return this.leaseOf(row, driver, channel);
  }

  private async bringUp(
    given: SandboxSpec,
    driver: Driver,
    givenFingerprint: string,
    request: SandboxRequest,
    wasStopped: boolean,
  ): Promise<{ isNew: boolean; channel: Channel }> {
    const { id } = given;
    let started = false;
    try {
      const isNew = await this.folders.make(given, driver, request);
      // A new workspace's set-up is known only now.
      const spec = isNew ? { ...given, setUp: notedSetUpOf(this.workspaces, request, driver) } : given;
      const fingerprint = spec.setUp === given.setUp ? givenFingerprint : await driver.fingerprint(spec);
      writeFileSync(join(this.home.sandboxDir(id), GUEST_MARK), GUEST_PROTOCOL);
      const retained = wasStopped && (await driver.list(spec.project)).find(({ sandboxId }) => sandboxId === id);
      const fits = retained && !isNew && retained.fingerprint === fingerprint;
      if (retained && !fits) await driver.remove(id);
      if (!fits) await driver.create(spec, fingerprint);
      await driver.start(spec, request.signal);
      started = true;
      return { isNew, channel: await this.connect(spec, driver, fingerprint) };
    } catch (error) {
      const why = started ? (await driver.explainLoss(id)).why : messageOf(error);
      await driver.remove(id).catch(() => undefined); // The next start, or `down`, tries again.
      this.store.sandboxes.setStatus(id, "failed");
      throw error instanceof DriverUnavailable
        ? error
        : new UserError(`sandbox ${shortId(id)} did not start: ${why}`, EXIT.failed);
    }
  }

  /** Resolves to the open channel to a sandbox, or a new one if it is running and answers. */
  private async channelTo(row: SandboxRow, driver: Driver): Promise<Channel | undefined> {
    const open = this.channels.get(row.id);
    if (open?.supervisor.isOpen) return open;
    // A start that a crash cut short may have left it running with services that never became healthy.
    if (row.status === "stopped" || row.status === "pending") return undefined;
    const instance = (await driver.list(row.project)).find(({ sandboxId }) => sandboxId === row.id);
    if (!instance?.running) return undefined;
    return this.connect(row, driver, instance.fingerprint).catch((error) =>
      error instanceof DriverUnavailable ? Promise.reject(error) : undefined,
    );
  }

  private async connect({ id, project, agent }: Owned, driver: Driver, fingerprint: string): Promise<Channel> {
    const serve = this.gatewayFor({ store: this.store, project, agent, sandboxId: id });
    const supervisor = await SupervisorClient.over(await driver.connect(id), serve);
    const channel = { supervisor, fingerprint };
    this.channels.set(id, channel);
    return channel;
  }

  private async takeDown(id: string, driver: Driver, retains: boolean = false): Promise<void> {
    await (retains ? driver.stop(id) : driver.remove(id));
    this.channels.get(id)?.supervisor.close();
    this.channels.delete(id);
    this.store.sandboxes.setStatus(id, "stopped");
  }

  private leaseOf(sandbox: Owned, driver: Driver, { supervisor }: Channel): Lease {
    const { id, project, agent } = sandbox;
    const paths = driver.guestPaths({
      ...this.dirsOf(sandbox),
      ...this.folders.readOnlyDirsOf({ id, agent, deployment: this.store.projects.known(project) }),
    });
    return { id, supervisor, paths, source: this.folders.sourceOf(sandbox, paths) };
  }

  private specOf(request: SandboxRequest, setUp: string | undefined): SandboxSpec {
    const { id, deployment, agent, parentId } = request;
    const { name: project, settings } = deployment;
    const agentSpec = agentOf(deployment, agent);
    const skills = agentSpec.skills?.length ? join(this.home.skills, String(deployment.skills[agent])) : undefined;
    const mounts = [...workspaceMountsOf(deployment, agentSpec), ...mountsOf(deployment, agentSpec)];
    return {
      id,
      project,
      agent,
      image: imageOf(agentSpec, settings),
      setUp,
      guestNeed: deployment.guestNeeds?.[agent],
      access: sandboxAccessOf(deployment.spec, agentSpec, modelSettingOf(this.store, project, agent).env),
      resources: agentSpec.resources,
      mounts: parentId ? worktreeMountsOf(mounts, this.home.workspaceOf(parentId)) : mounts,
      services: servicesOf(deployment, agent),
      dirs: { ...this.dirsOf({ ...request, project }), ...this.folders.readOnlyDirsOf(request), skills },
    };
  }

  private dirsOf(sandbox: Owned): SandboxDirs {
    const { id, project } = sandbox;
    const dir = this.home.sandboxDir(id);
    return {
      workspace: this.home.workspaceOf(id),
      home: join(dir, "home"),
      data: join(dir, "data"),
      runs: this.folders.runsDirOf(project, sandbox),
      guest: this.guestDir,
    };
  }
}

type Owned = Pick<SandboxRow, "id" | "project" | "agent">;

function addressFor({ deployment, agent }: Pick<SandboxRequest, "deployment" | "agent">): DriverAddress {
  const driver = driverOf(agentOf(deployment, agent), deployment.settings);
  return { driver, docker_host: (driver === "docker" && deployment.settings.dockerHost) || null };
}

function whyStarted({ wasLost, isRunning }: SandboxFacts, isUnchanged: boolean): string | undefined {
  if (wasLost) return "its workspace had been deleted, and was made again";
  if (isUnchanged) return "replaced, since one of its services had ended";
  return isRunning ? "replaced, since its settings, image, set-up or guest bundle changed" : undefined;
}

function sameDriver(a: DriverAddress, b: DriverAddress): boolean {
  return a.driver === b.driver && a.docker_host === b.docker_host;
}

function driversOf(rows: DriverAddress[]): DriverAddress[] {
  return [...new Map(rows.map((row) => [`${row.driver} ${row.docker_host}`, row])).values()];
}
