import { existsSync } from "node:fs";
import { utimes } from "node:fs/promises";
import { basename, join, posix } from "node:path";
import { SET_UP_MS, SHOWN_SET_UP_OUTPUT } from "../../guest/code/index.js";
import type { Command } from "../../guest/supervisor/index.js";
import { clip, EXIT, MINUTE, UserError } from "../../guest/support/index.js";
import { agentOf, type Deployment, withAgent } from "../compose/deployment.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import { loginHostsOf } from "../compose/exposure.js";
import { SET_UP_TITLE } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { idOf } from "../support/ids.js";
import { Serial } from "../support/serial.js";
import type { Origin } from "../workspaces/origin.js";
import { copiedWorkspaceOf, resultNameOf } from "../workspaces/workspaces.js";
import { agentCommand } from "./agent-command.js";
import type { Lease, SandboxRequest } from "./lease.js";
import type { Sandboxes } from "./sandboxes.js";
import {
  ASK_FOR_REGISTRIES,
  hostsForChangedCode,
  mayReachRegistries,
  networkForChangedCode,
  targetsIn,
  withCargoFiles,
} from "./set-up-network.js";
import { runTethered } from "./short-command.js";

/** Gives out sandboxes whose workspaces are set up. Each set-up runs once, and its result is kept for the next. */
export class SetUps {
  private readonly serial = new Serial();

  constructor(
    private readonly store: Store,
    private readonly sandboxes: Sandboxes,
  ) {}

  acquire(request: SandboxRequest): Promise<Lease> {
    const workspace = copiedWorkspaceOf(request.deployment, request.agent);
    if (!workspace?.setup) return this.sandboxes.acquire(request);
    return this.sandboxes.acquire({
      ...request,
      setUp: (origin) => this.resultFor(request, workspace, origin),
    });
  }

  /** Lets a set-up on changed code reach package registries. Nothing of that code may have run in the sandbox yet. */
  async openRegistries(lease: Lease, deployment: Deployment, agent: string, signal?: AbortSignal): Promise<void> {
    const own = agentOf(deployment, agent);
    this.store.sandboxes.setSetUpHosts(lease.id, hostsForChangedCode(own, ""));
    if (!mayReachRegistries(own)) return;
    const printed = await this.askForRegistries(lease, deployment, agent, signal);
    this.store.sandboxes.setSetUpHosts(lease.id, hostsForChangedCode(own, printed));
  }

  /** Finds the hosts that an agent's confined jobs may reach. It asks once for each revision, in a sandbox with no code in it. */
  async findRegistries(deployment: Deployment, agent: string, signal: AbortSignal): Promise<void> {
    const { name: project, revision } = deployment;
    const id = idOf("sandbox", "registries", project, agent);
    const ensure = async (): Promise<void> => {
      if ((this.store.registries.of(project, agent)?.revision ?? 0) >= revision) return;
      const { workspace: _code, services: _services, volumes: _volumes, ...own } = agentOf(deployment, agent);
      const bare = withAgent(deployment, agent, { ...own, network: "none" });
      try {
        const request = { id, deployment: bare, agent, policy: "kept", title: SET_UP_TITLE, signal } as const;
        const printed = await this.askForRegistries(await this.sandboxes.acquire(request), bare, agent, signal);
        const servers = own.mcp_servers?.map(({ url }) => url) ?? [];
        const hosts = targetsIn([printed, ...servers].join("\n")).map(({ host, port }) => `${host}:${port}`);
        this.store.registries.save(project, agent, revision, [...hosts, ...loginHostsOf(deployment.spec, own)]);
      } finally {
        await this.sandboxes.remove(id);
      }
    };
    await this.serial.run(id, ensure, signal);
  }

  private async askForRegistries(
    lease: Lease,
    deployment: Deployment,
    agent: string,
    signal?: AbortSignal,
  ): Promise<string> {
    const given = { script: ASK_FOR_REGISTRIES, cwd: "/", timeoutMs: MINUTE };
    const command = agentCommand({ store: this.store, deployment, agent }, lease, given);
    return withCargoFiles((await runTethered(lease.supervisor, command, signal)).stdout);
  }

  /** Resolves to the result's name, once it is there. */
  private async resultFor(request: SandboxRequest, workspace: WorkspaceSpec, origin: Origin): Promise<string> {
    const { workspaces } = this.sandboxes;
    const [project, agent, name] = [request.deployment.name, request.agent, resultNameOf(origin)];
    const dir = join(workspaces.setUpsOf({ project, agent }, origin.isForeign), name);
    const { setUpImages } = await this.sandboxes.driverFor(request);
    const ensure = async (): Promise<void> => {
      const isWhole = existsSync(dir) && (!setUpImages || (await setUpImages.has({ project, agent, setUp: name })));
      const run = (): Promise<void> => this.runSetUp(request, workspace, origin, dir);
      if (!isWhole)
        await (origin.setUpRoot ? workspaces.filesOf(request.id, { project, agent }).whileAway(run) : run());
      await utimes(dir, new Date(), new Date());
    };
    await this.serial.run(dir, ensure, request.signal);
    return name;
  }

  /** Set-up gets a sandbox of its own, in which no agent ever works. What it adds to the checkout becomes `dir`, and the rest an image. */
  private async runSetUp(
    request: SandboxRequest,
    workspace: WorkspaceSpec,
    origin: Origin,
    dir: string,
  ): Promise<void> {
    const { deployment, agent: name, signal, onChange } = request;
    const own = agentOf(deployment, name);
    const network = origin.isForeign ? networkForChangedCode(own) : (workspace.setup_network ?? own.network);
    const variant = withAgent(deployment, name, { ...own, network, workspace: { ...workspace, setup: undefined } });
    const id = idOf("sandbox", "set-up", dir);
    onChange?.("set_up", `running ${workspace.setup}`);
    await this.sandboxes.remove(id); // What a crash left.
    try {
      const lease = await this.sandboxes.acquire({
        id,
        deployment: variant,
        agent: name,
        policy: "kept",
        title: SET_UP_TITLE,
        origin,
        root: origin.setUpRoot,
        signal,
      });
      const run = async (what: string, given: Partial<Command>): Promise<string> => {
        const owner = { store: this.store, deployment: variant, agent: name };
        const command = agentCommand(owner, lease, { ...given, cwd: origin.target, timeoutMs: SET_UP_MS });
        const { exitCode, output, stdout } = await runTethered(lease.supervisor, command, signal);
        if (exitCode === 0) return stdout.trim();
        throw new UserError(
          `${what} exited with code ${exitCode}: ${output.slice(-SHOWN_SET_UP_OUTPUT).trim()}`,
          EXIT.failed,
        );
      };
      if (origin.isForeign) await this.openRegistries(lease, deployment, name, signal);
      await run("the workspace's setup", { script: `set -e\n${workspace.setup}` });

      const driver = await this.sandboxes.driverFor(request);
      const image = { project: deployment.name, agent: name, setUp: basename(dir) };
      if (driver.setUpImages && !(await driver.setUpImages.has(image))) {
        const argv = ["node", posix.join(lease.paths.guest, "after-set-up.js")];
        const deleted = clip(await run("storing the set-up", { argv }), SHOWN_SET_UP_OUTPUT).replaceAll("\n", ", ");
        if (deleted) onChange?.("set_up", `these files hold a secret's value, so they are not kept: ${deleted}`);
        await driver.stop(id);
        await driver.setUpImages.make(image, id);
      }
      // Only the image was missing. Stopped sandboxes rest on the files that are there.
      if (existsSync(dir)) return;
      await this.sandboxes.halt(id);
      const files = this.sandboxes.workspaces.filesOf(id, { project: deployment.name, agent: name });
      await files.shrink(true);
      await files.giveAway(origin, dir);
    } finally {
      await this.sandboxes.remove(id);
    }
  }
}
