import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { messageOf, UserError } from "../../guest/support/errors.js";
import type { SandboxPolicy } from "../compose/schema.js";
import { agentOf } from "../deployment.js";
import { sandboxAccessOf } from "../gateway/exposure.js";
import { gateway } from "../gateway/gateway.js";
import type { Home } from "../home.js";
import { idOf, newId, shortId } from "../ids.js";
import { Serial } from "../serial.js";
import type { LogEntry } from "../store/jobs.js";
import type { Deployment } from "../store/projects.js";
import type { SandboxRow } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { driverOf, imageOf } from "./agent-image.js";
import type { Driver, GuestPaths, SandboxDirs, SandboxSpec } from "./driver.js";
import type { Drivers, Site } from "./drivers.js";
import { installGuestBundle } from "./guest-bundle.js";
import { SupervisorClient } from "./supervisor-client.js";

export interface SandboxRequest {
  deployment: Deployment;
  agent: string;
  policy: SandboxPolicy;
  /** Which of the agent's sticky sandboxes: a trigger's id, or nothing for that of `invoke`. */
  slot?: string;
  title?: string;
  jobId: string;
  log(entry: LogEntry): void;
}

/** A running sandbox, for as long as a job needs it. */
export interface Lease {
  id: string;
  supervisor: SupervisorClient;
  paths: GuestPaths;
  explainLoss(): Promise<string>;
  /** A `new` sandbox is stopped; a sticky one is left running. */
  release(): Promise<void>;
}

/** Brings sandboxes up for jobs, and takes them down. */
export class Sandboxes {
  private readonly serial = new Serial();
  private readonly channels = new Map<string, { supervisor: SupervisorClient; fingerprint: string; users: number }>();
  private readonly guestDir: string;

  constructor(
    private readonly home: Home,
    private readonly store: Store,
    private readonly drivers: Drivers,
  ) {
    this.guestDir = installGuestBundle(home);
  }

  acquire(request: SandboxRequest): Promise<Lease> {
    const { deployment, agent, policy, slot = "" } = request;
    const id = policy === "sticky" ? idOf("sandbox", deployment.name, agent, slot) : newId();
    return this.serial.run(id, () => this.lease(id, request));
  }

  /** A project's sandboxes, with the status that their drivers report now. */
  async list(project: string): Promise<SandboxRow[]> {
    const rows = this.store.sandboxes.of(project).filter((row) => row.status === "running");
    for (const site of sitesOf(rows)) {
      const instances = await (await this.drivers.at(site)).list(project);
      const running = new Set(instances.filter((instance) => instance.running).map((instance) => instance.sandboxId));
      for (const row of rows) {
        const lost = sameSite(row, site) && !running.has(row.id) && !this.channels.get(row.id)?.supervisor.isOpen;
        if (lost && this.store.sandboxes.get(row.id)?.updated_at === row.updated_at)
          this.store.sandboxes.setStatus(row.id, "failed");
      }
    }
    return this.store.sandboxes.of(project);
  }

  /** Takes down a project's instances, but for those that `keep` names. It goes by their labels, to miss none. */
  async stopAll(
    project: string,
    keep: (id: string) => boolean = () => false,
  ): Promise<{ id: string; error?: string }[]> {
    const rows = this.store.sandboxes.of(project);
    const results: { id: string; error?: string }[] = [];
    for (const site of sitesOf(rows)) {
      const driver = await this.drivers.at(site);
      const believed = rows.filter((row) => sameSite(row, site) && row.status !== "stopped").map((row) => row.id);
      const found = await driver.list(project).catch(() => []);
      const all = [...new Set([...believed, ...found.map((instance) => instance.sandboxId)])];
      const stops = all
        .filter((id) => !keep(id))
        .map((id) =>
          this.serial
            .run(id, () => this.takeDown(id, driver))
            .then(
              () => ({ id }),
              (error) => ({ id, error: messageOf(error) }),
            ),
        );
      results.push(...(await Promise.all(stops)));
      if (!all.some(keep)) await driver.clear(project).catch(() => undefined); // What is left is empty, and is used again.
    }
    return results;
  }

  anySupervisorOf(project: string, agent: string): SupervisorClient | undefined {
    const own = this.store.sandboxes.of(project).filter((row) => row.agent === agent);
    return own.map(({ id }) => this.channels.get(id)?.supervisor).find((supervisor) => supervisor?.isOpen);
  }

  isInUse(id: string): boolean {
    return (this.channels.get(id)?.users ?? 0) > 0;
  }

  /** Lets go of every sandbox, and leaves them running. */
  disconnect(): void {
    for (const { supervisor } of this.channels.values()) supervisor.close();
  }

  private async lease(id: string, request: SandboxRequest): Promise<Lease> {
    const { deployment, agent, policy } = request;
    const { name: project, settings } = deployment;
    const agentSpec = agentOf(deployment, agent);
    const name = driverOf(agentSpec, settings);
    const site: Site = { driver: name, docker_host: (name === "docker" && settings.dockerHost) || null };
    const driver = await this.drivers.at(site);
    const image = imageOf(agentSpec, settings);
    const access = sandboxAccessOf(deployment.spec, agentSpec);
    const spec = {
      id,
      project,
      agent,
      image,
      access,
      resources: agentSpec.resources,
      dirs: this.dirsOf(id, project, agent),
    };
    const fingerprint = await driver.fingerprint(spec);

    const before = this.store.sandboxes.get(id);
    let channel = this.channels.get(id);
    if (channel && !channel.supervisor.isOpen) channel = undefined;
    if (channel?.users && channel.fingerprint !== fingerprint) {
      throw new UserError(
        `sandbox ${shortId(id)} has to be replaced, but another job is using it: try again when that has ended`,
        1,
      );
    }
    if (before && !sameSite(before, site) && before.status !== "stopped")
      await this.takeDown(id, await this.drivers.at(before));
    const row = {
      ...site,
      id,
      project,
      agent,
      policy,
      image: name === "docker" ? image : null,
      title: request.title ?? null,
      job_id: request.jobId,
    };
    if (channel?.fingerprint !== fingerprint) {
      this.store.sandboxes.save({ ...row, status: "pending" });
      channel = { supervisor: await this.bringUp(spec, driver, fingerprint, request), fingerprint, users: 0 };
      this.channels.set(id, channel);
    }
    this.store.sandboxes.save({ ...row, status: "running" });
    const held = channel;
    held.users++;
    return {
      id,
      supervisor: held.supervisor,
      paths: driver.guestPaths(spec.dirs),
      explainLoss: () => driver.explainLoss(id),
      release: async () => {
        held.users--;
        if (policy === "sticky") return;
        await this.serial.run(id, () => this.takeDown(id, driver));
        request.log({ type: "scheduler.sandbox.stopped", sandboxId: id });
      },
    };
  }

  private async bringUp(
    spec: SandboxSpec,
    driver: Driver,
    fingerprint: string,
    request: SandboxRequest,
  ): Promise<SupervisorClient> {
    const { id, project, agent } = spec;
    let started = false;
    try {
      const isNew = makeDirs(spec.dirs);
      const instance = (await driver.list(project)).find(({ sandboxId }) => sandboxId === id);
      if (!instance?.running || instance.fingerprint !== fingerprint) {
        this.channels.get(id)?.supervisor.close();
        if (instance) await driver.remove(id);
        await driver.create(spec, fingerprint);
        await driver.start(id);
        const message = instance?.running ? "replaced, since its settings, image or guest bundle changed" : undefined;
        request.log({ type: `scheduler.sandbox.${isNew ? "created" : "resumed"}`, sandboxId: id, message });
      }
      started = true;
      return await SupervisorClient.over(
        await driver.connect(id),
        gateway({ store: this.store, project, agent, sandboxId: id }),
      );
    } catch (error) {
      const why = started ? await driver.explainLoss(id) : messageOf(error);
      await driver.remove(id).catch(() => undefined); // `down` tries again.
      this.store.sandboxes.setStatus(id, "failed");
      throw new UserError(`sandbox ${shortId(id)} did not start: ${why}`, 1);
    }
  }

  private async takeDown(id: string, driver: Driver): Promise<void> {
    await driver.remove(id);
    this.channels.get(id)?.supervisor.close();
    this.channels.delete(id);
    this.store.sandboxes.setStatus(id, "stopped");
  }

  private dirsOf(id: string, project: string, agent: string): SandboxDirs {
    const dir = this.home.sandboxDir(id);
    const runs = this.home.runsDir(project, agent);
    return {
      workspace: join(dir, "workspace"),
      home: join(dir, "home"),
      data: join(dir, "data"),
      runs,
      guest: this.guestDir,
    };
  }
}

/** Returns whether the sandbox is a new one. Once a guest has had its folders, nothing is made inside them. */
function makeDirs({ workspace, home, data, runs }: SandboxDirs): boolean {
  const isNew = !existsSync(data);
  const inner = isNew ? ["state/workflows/runs", "runtime", "logs", "home"].map((name) => join(data, name)) : [];
  for (const dir of [workspace, home, runs, ...inner]) mkdirSync(dir, { recursive: true });
  return isNew;
}

function sameSite(a: Site, b: Site): boolean {
  return a.driver === b.driver && a.docker_host === b.docker_host;
}

function sitesOf(rows: Site[]): Site[] {
  return [...new Map(rows.map((row) => [`${row.driver} ${row.docker_host}`, row])).values()];
}
