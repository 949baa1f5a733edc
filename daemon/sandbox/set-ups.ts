import { existsSync } from "node:fs";
import { utimes } from "node:fs/promises";
import { join } from "node:path";
import { EXIT, MINUTE, UserError } from "../../guest/support/index.js";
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
    await this.serial.run(
      dir,
      async () =>
        existsSync(dir) ? utimes(dir, new Date(), new Date()) : this.runSetUp(request, workspace, origin, dir),
      request.signal,
    );
    return name;
  }

  /** Set-up gets a sandbox of its own, in which no agent ever works. What it adds to the checkout becomes `dir`. */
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
      const given = { script: `set -e\n${workspace.setup}`, cwd: origin.target, timeoutMs: SET_UP_MS };
      const { exitCode, output } = await runTethered(
        lease.supervisor,
        agentCommand({ store: this.store, deployment: variant, agent: name }, lease, given),
        signal,
      );
      if (exitCode !== 0)
        throw new UserError(
          `the workspace's setup exited with code ${exitCode}: ${output.slice(-SHOWN_OUTPUT).trim()}`,
          EXIT.failed,
        );
      await this.sandboxes.halt(id);
      const files = this.sandboxes.workspaces.filesOf(id, { project: deployment.name, agent: name });
      await files.shrink(true);
      await files.giveAway(origin, dir);
    } finally {
      await this.sandboxes.remove(id);
    }
  }
}
