import { join, posix } from "node:path";
import type { Logger } from "pino";
import { setUpNameOf } from "../../guest/code/index.js";
import type {
  AttemptInput,
  CallOutput,
  PinnedWorkspace,
  RemoteCall,
  SharedStore,
  Spent,
} from "../../guest/executors/temporal/index.js";
import { clip, EXIT, homePath, UserError } from "../../guest/support/index.js";
import { driverOf } from "../compose/agent-image.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf } from "../compose/deployment.js";
import { withPresentLogin } from "../forge/agent-remote.js";
import { down } from "../projects/down.js";
import { makeServices, type Services } from "../projects/services.js";
import type { UpRequest } from "../projects/up.js";
import { up } from "../projects/up.js";
import { agentCommand } from "../sandbox/agent-command.js";
import type { Lease } from "../sandbox/lease.js";
import { acquireWorktree, type WorktreeLease, worktreeSandboxId } from "../sandbox/worktree-sandboxes.js";
import { takeLock } from "../store/database.js";
import { removeFolder } from "../support/folders.js";
import { Home } from "../support/home.js";
import { idOf, newId } from "../support/ids.js";
import { Serial } from "../support/serial.js";
import type { Origin } from "../workspaces/origin.js";
import { copiedWorkspaceOf, setUpCommandOf } from "../workspaces/workspaces.js";

const MAX_OUTPUT_LENGTH = 400_000_000;
/** A sandbox keeps so many commits, beside those that calls are working on. */
const SPARE_COPIES = 3;

/** What an agent's own containers are made from, and the name of the set-up that it needs. */
type Source = { near?: Origin; setUpName?: string };

/** Another machine may take a call that fails with such an error. */
const asOwnTrouble = (error: Error): Promise<never> => Promise.reject(new Error(error.message));

/** A worker's own deployment of its compose file: one sandbox for each agent, and no scheduler. */
export class WorkerSandboxes {
  /** By sandbox boot and commit, with the one that was last used at the end. */
  private readonly copies = new Map<string, { boot: string; commit: string; users: number; isReady?: boolean }>();
  private readonly sources = new Map<string, Source & { commits: Set<string> }>();
  private readonly unpacking = new Serial();

  private constructor(
    private readonly services: Services,
    private readonly deployment: Deployment,
    private readonly lock: { close(): void },
  ) {}

  /** Takes the first worker home that is free, and so clears away what a killed worker left in it. */
  static async open(request: UpRequest, logger: Logger): Promise<WorkerSandboxes> {
    for (let slot = 1; ; slot++) {
      const home = new Home(join(homePath(), "workers", String(slot)));
      home.make();
      const lock = takeLock(home.lock);
      if (!lock) continue;
      const services = makeServices(home, logger);
      await clear(services);
      for (const agent of Object.values(request.project.spec.agents)) agent.scheduler = undefined;
      const { after, warnings } = await up(services, { ...request, isUnnamed: false }, (line) => logger.info(line));
      for (const warning of warnings) logger.warn(warning);
      return new WorkerSandboxes(services, after, lock);
    }
  }

  /** A `UserError` means that no other worker with this compose file would do better. */
  async run(
    order: RemoteCall,
    pinned: PinnedWorkspace | null,
    store: SharedStore,
    signal: AbortSignal,
    onSpent: (spent: Spent) => void,
  ): Promise<CallOutput> {
    const { deployment } = this;
    const billing = "request" in order ? order.request.billing : undefined;
    if (billing) this.services.store.ledger.giveCap(billing.run, billing.maxCost);
    const agent = this.agentFor(order.agent);
    const lease = await this.services.setUps
      .acquire({
        id: idOf("sandbox", deployment.name, agent),
        deployment,
        agent,
        policy: "sticky",
        keepsRunning: true,
        signal,
      })
      .catch(asOwnTrouble);
    const done = pinned && (await this.useCopy(lease, agent, pinned, store));
    try {
      if (pinned && this.needsContainer(agent, order))
        return await this.runInContainer(lease, agent, { order, pinned }, signal, onSpent);
      return JSON.parse(await this.execute(lease, agent, { order, pinned }, signal, onSpent));
    } finally {
      done?.();
    }
  }

  /** Calls that only read, and have neither set-up nor services, share the agent's sandbox. */
  private needsContainer(agent: string, { worktree }: RemoteCall): boolean {
    const spec = agentOf(this.deployment, agent);
    const isApart = worktree ?? copiedWorkspaceOf(this.deployment, agent)?.setup ?? spec.services;
    return driverOf(spec, this.deployment.settings) === "docker" && isApart !== undefined;
  }

  private async runInContainer(
    parent: Lease,
    agent: string,
    { order, pinned }: { order: RemoteCall; pinned: PinnedWorkspace },
    signal: AbortSignal,
    onSpent: (spent: Spent) => void,
  ): Promise<CallOutput> {
    const { services, deployment } = this;
    const [key, base] = [newId(), order.worktree?.base ?? pinned.commit];
    try {
      const { near, setUpName } = await this.sourceFor(agent, pinned.commit).catch(asOwnTrouble);
      const changesSetUp =
        setUpName !== undefined &&
        base !== near?.pin.commit &&
        setUpName !== (await this.execute(parent, agent, { setUpOf: order, pinned }, signal));
      const request = { parentId: parent.id, key, base, changesSetUp, near, deployment, agent, signal };
      const lease = await acquireWorktree(services, request).catch(asOwnTrouble);
      const output: CallOutput = JSON.parse(
        await this.execute(lease, agent, { order, pinned, start: lease.start }, signal, onSpent),
      );
      // Its session goes with its container.
      return "continuable" in output.result ? { ...output, result: { ...output.result, continuable: false } } : output;
    } finally {
      await services.sandboxes.discard(worktreeSandboxId(parent.id, key));
    }
  }

  /** Resolves to the agent's source, which is fetched anew for each commit that a run begins at. */
  private sourceFor(agent: string, commit: string): Promise<Source> {
    const [{ deployment }, { workspaces }] = [this, this.services.sandboxes];
    return this.unpacking.run(agent, async () => {
      const known = this.sources.get(agent);
      const workspace = copiedWorkspaceOf(deployment, agent);
      if (known?.commits.has(commit) || !workspace) return known ?? {};
      const near = await workspaces.fetch(deployment, await withPresentLogin(workspace, deployment, agent));
      const setUp = setUpCommandOf(workspace);
      const { git } = workspaces.mirror(deployment.name, near.mirror);
      const source = { near, setUpName: setUp && (await setUpNameOf(git, [near.pin.commit], setUp)) };
      this.sources.set(agent, {
        ...source,
        commits: new Set([...(known?.commits ?? []), commit].slice(-SPARE_COPIES)),
      });
      return source;
    });
  }

  /** Resolves, once the sandbox has the commit, to what is called when the call no longer needs it. */
  private useCopy(lease: Lease, agent: string, pinned: PinnedWorkspace, store: SharedStore): Promise<() => void> {
    const [{ boot }, { commit }] = [lease.supervisor, pinned];
    return this.unpacking.run(boot, async () => {
      const key = `${boot} ${commit}`;
      const copy = this.copies.get(key) ?? { boot, commit, users: 0 };
      this.copies.delete(key);
      if (!copy.isReady) {
        const idle = [...this.copies].filter(([, one]) => one.boot === boot && one.users === 0);
        for (const [name] of idle.slice(0, -SPARE_COPIES)) this.copies.delete(name);
        const kept = [commit, ...[...this.copies.values()].filter((one) => one.boot === boot).map((one) => one.commit)];
        await this.execute(lease, agent, {
          pinned,
          kept,
          files: JSON.parse((await store.get(pinned.pack)).toString()),
        });
      }
      this.copies.set(key, Object.assign(copy, { isReady: true, users: copy.users + 1 }));
      return () => void copy.users--;
    });
  }

  async close(): Promise<void> {
    await clear(this.services);
    this.services.store.db.close();
    this.lock.close();
  }

  private agentFor(named: string | undefined): string {
    const names = Object.keys(this.deployment.spec.agents);
    const name = named ?? (names.length === 1 ? names[0] : undefined);
    if (name === undefined)
      throw new UserError(`name the workers' agent with --agent: they have ${names.join(", ") || "none"}`);
    if (!agentOf(this.deployment, name).enabled) throw new UserError(`the workers' agent ${name} is disabled`);
    return name;
  }

  private async execute(
    lease: Lease | WorktreeLease,
    agent: string,
    input: AttemptInput,
    signal?: AbortSignal,
    onSpent?: (spent: Spent) => void,
  ): Promise<string> {
    signal?.throwIfAborted();
    const { supervisor, paths } = lease;
    const id = newId().slice(0, 24);
    // Tethered: if this worker dies, Temporal gives the call to another, and it must not be paid for here as well.
    const given = {
      argv: ["node", posix.join(paths.guest, "attempt.js")],
      stdin: JSON.stringify(input),
      tethered: true,
    };
    const command = agentCommand({ store: this.services.store, deployment: this.deployment, agent }, lease, given);
    const printed = { stdout: "", stderr: "" };
    const { exitCode, overflowed } = await ("run" in lease ? lease : supervisor).run(id, command, {
      signal,
      onText(stream, text) {
        if (printed[stream].length < MAX_OUTPUT_LENGTH) printed[stream] += text;
        // The output itself has no line break.
        if (stream !== "stdout" || !text.includes("\n")) return;
        const lines = printed.stdout.split("\n");
        printed.stdout = lines.pop() ?? "";
        for (const line of lines) onSpent?.(JSON.parse(line).spent);
      },
    });
    if (overflowed) throw new UserError("what the call left is too large to bring back");
    if (exitCode === 0) return printed.stdout;
    const why = clip(printed.stderr.trim(), 2000);
    throw exitCode === EXIT.usage ? new UserError(why) : new Error(`the attempt ended with code ${exitCode}: ${why}`);
  }
}

/** Leaves no sandbox, checkout or key. */
async function clear(services: Services): Promise<void> {
  const { home, store, sandboxes } = services;
  for (const project of store.projects.names()) {
    if (!store.projects.find(project)?.removed) await down(services, project);
    for (const { id, agent } of store.sandboxes.of(project)) {
      await sandboxes.remove(id);
      await removeFolder(home.runsDir(project, agent));
    }
    await removeFolder(home.poolsDir(project));
  }
}
