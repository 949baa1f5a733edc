import { existsSync } from "node:fs";
import { utimes } from "node:fs/promises";
import { basename, join, posix } from "node:path";
import type { Command } from "../../guest/supervisor/index.js";
import { clip, EXIT, MINUTE, UserError } from "../../guest/support/index.js";
import { agentOf } from "../compose/deployment.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import { SET_UP_TITLE } from "../store/sandboxes.js";
import type { Store } from "../store/store.js";
import { idOf } from "../support/ids.js";
import { Serial } from "../support/serial.js";
import type { Origin } from "../workspaces/origin.js";
import { copiedWorkspaceOf } from "../workspaces/workspaces.js";
import { agentCommand } from "./agent-command.js";
import type { Lease, SandboxRequest } from "./lease.js";
import type { Sandboxes } from "./sandboxes.js";
import { runTethered } from "./short-command.js";

const SET_UP_MS = 60 * MINUTE;
const SHOWN_OUTPUT = 4000;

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
      setUp: (origin, imageId) => this.resultFor(request, workspace, origin, imageId),
    });
  }

  /** Resolves to the result's name, once it is there. */
  private async resultFor(
    request: SandboxRequest,
    workspace: WorkspaceSpec,
    origin: Origin,
    imageId: string,
  ): Promise<string> {
    const [
      { workspaces },
      {
        deployment: { name: project },
        agent,
      },
    ] = [this.sandboxes, request];
    const name = await workspaces.setUpNameOf(project, workspace, origin, imageId);
    const dir = join(workspaces.setUpsOf({ project, agent }, origin.isForeign), name);
    const { setUpImages } = await this.sandboxes.driverFor(request);
    const ensure = async (): Promise<void> => {
      const isWhole = existsSync(dir) && (!setUpImages || (await setUpImages.has({ project, agent, setUp: name })));
      if (!isWhole) await this.runSetUp(request, workspace, origin, dir);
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
    await this.sandboxes.remove(id); // What a crash left.
    try {
      const lease = await this.sandboxes.acquire({
        id,
        deployment: variant,
        agent: name,
        policy: "kept",
        title: SET_UP_TITLE,
        origin,
        signal,
      });
      const run = async (what: string, given: Partial<Command>): Promise<string> => {
        const owner = { store: this.store, deployment: variant, agent: name };
        const command = agentCommand(owner, lease, { ...given, cwd: origin.target, timeoutMs: SET_UP_MS });
        const { exitCode, output, stdout } = await runTethered(lease.supervisor, command, signal);
        if (exitCode === 0) return stdout.trim();
        throw new UserError(`${what} exited with code ${exitCode}: ${output.slice(-SHOWN_OUTPUT).trim()}`, EXIT.failed);
      };
      await run("the workspace's setup", { script: `set -e\n${workspace.setup}` });

      const driver = await this.sandboxes.driverFor(request);
      const image = { project: deployment.name, agent: name, setUp: basename(dir) };
      if (driver.setUpImages && !(await driver.setUpImages.has(image))) {
        const argv = ["node", posix.join(lease.paths.guest, "after-set-up.js")];
        const deleted = clip(await run("storing the set-up", { argv }), SHOWN_OUTPUT).replaceAll("\n", ", ");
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
