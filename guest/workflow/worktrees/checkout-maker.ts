import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import {
  buildWorktree,
  CHANGE_BRANCHES,
  Checkout,
  type CheckoutSpec,
  type CheckoutState,
  claimFromPool,
  conversionsOf,
  foldersIn,
  pinOf,
  removeCheckout,
  type Snapshots,
  setUpNameOf,
  trimPool,
  type WorktreeSpec,
} from "../../code/index.js";
import type { CallRunner, WorktreeContainers } from "../../executors/index.js";
import { RunFault, type RunHeader } from "../../journal/index.js";
import { canonicalJson, isInside, type SetUpCommand, sha256 } from "../../support/index.js";
import type { RunHost } from "../hosts/run-host.js";
import type { RunOptions } from "../options.js";
import type { TrackedWorkspace } from "../snapshots/tracked-workspace.js";

/** A worktree's files: in a folder beside the engine, or in a container of their own. */
export interface WorktreeCheckout {
  /** The engine's notes on it are here. */
  readonly dir: string;
  readonly top: string;
  readonly holdsRemains: boolean;
  take(): Promise<CheckoutState>;
  remove(): Promise<void>;
  /** Only one in a container has these. */
  readonly runner?: CallRunner;
  readonly location?: string;
  readonly isCrowded?: boolean;
  leave?(): void;
}

export interface MakerContext {
  workspace: TrackedWorkspace;
  header: RunHeader;
  stateRoot: string;
  host: Pick<RunHost, "containers" | "servicesId">;
  options: Pick<RunOptions, "setup" | "allowEnv" | "temporal">;
  warn(message: string): void;
}

/** A checkout's folder has the first while a call is in it, and the second once its files could not be stored. */
export const [CALL_FILE, KEPT_FILE] = ["call.json", "kept.json"];

export const entriesOf = (dir: string): string[] =>
  (existsSync(dir) ? readdirSync(dir) : []).map((name) => join(dir, name));

const poolsDirOf = (stateRoot: string): string => join(stateRoot, "workflows", "pools");

/** Empties the host's pooled checkouts that have been idle for `idleMs`. */
export async function trimPools(stateRoot: string, idleMs?: number): Promise<void> {
  for (const pool of entriesOf(poolsDirOf(stateRoot))) await trimPool(pool, idleMs);
}

/** Makes checkouts of the workspace's repository, each with its set-up. */
export class CheckoutMaker {
  private readonly pool?: string;
  private readonly containers?: WorktreeContainers;
  private readonly setUp?: SetUpCommand;
  private readonly specs = new Map<string, Promise<Omit<CheckoutSpec, "signal">>>();
  private readonly setUpNames = new Map<string, Promise<string>>();

  constructor(
    private readonly context: MakerContext,
    /** These are on their way back to the pool. */
    private readonly returning: ReadonlySet<Promise<void>>,
    /** This is called whenever others begin to wait for a container. */
    private readonly onCrowded: () => void,
  ) {
    const { workspace, stateRoot, host, options } = context;
    const { source, repository, isInSandbox, store } = workspace;
    // A container has only the sandbox's workspace, and the agent's runs.
    if (isInSandbox && host.containers && isInside(host.containers.runsDir, store.dir))
      this.containers = host.containers;
    this.setUp = options.setup ? { command: options.setup } : source?.setUpCommand;
    this.pool = isInSandbox
      ? source?.pool
      : repository && join(poolsDirOf(stateRoot), sha256(repository.commonDir).slice(0, 16));
  }

  /** The snapshots of the workspace's repository. */
  get snapshots(): Snapshots {
    const { repository, snapshots } = this.context.workspace;
    if (!repository || !snapshots)
      throw new RunFault(
        "git",
        `a worktree needs a git repository with a commit, and ${this.context.header.workspace} is in none`,
      );
    return snapshots;
  }

  /** The folder in which calls start, relative to a checkout's top. */
  get prefix(): string {
    const { prefix } = this.context.workspace;
    return prefix.startsWith("..") ? "" : prefix;
  }

  /** This changes with all that a worktree's commands run on, beside their code. */
  get environment(): string {
    const { options, workspace } = this.context;
    const image = options.temporal?.environment ?? workspace.source?.environment;
    return sha256(canonicalJson([image, this.setUp?.command])).slice(0, 16);
  }

  /** Each checkout that it makes has fresh services. */
  get givesServices(): boolean {
    return this.containers !== undefined && this.context.host.servicesId !== undefined;
  }

  /** If `dir` is there, the files of a call that was interrupted are taken over. Otherwise a failure leaves nothing. */
  async make(dir: string, worktree: WorktreeSpec, signal: AbortSignal): Promise<WorktreeCheckout> {
    if (this.containers) return this.inContainer(this.containers, dir, worktree, signal);
    const { store } = this.context.workspace;
    const spec = { ...(await this.specOf(worktree.base)), setUp: await this.setUpOf(worktree.base), signal };
    if (existsSync(dir)) return Checkout.adopt(foldersIn(dir), store, spec);
    if (this.pool) await claimFromPool(this.pool, dir, this.returning);
    // A holder that was deleted has left its notes in the pool's folder.
    for (const name of [CALL_FILE, KEPT_FILE]) rmSync(join(dir, name), { force: true });
    return buildWorktree(foldersIn(dir), store, spec, worktree, this.prefix);
  }

  /** Makes one beside the engine, with a copy of what set-up made in the workspace. */
  async makeScratch(dir: string, base: string, signal: AbortSignal): Promise<Checkout> {
    const { store, source } = this.context.workspace;
    return Checkout.make(foldersIn(dir), store, { ...(await this.specOf(base)), layer: source?.setUp, signal });
  }

  /** Removes one that an earlier engine has left. */
  async remove(dir: string): Promise<void> {
    await this.containers?.remove(this.context.header.runId, basename(dir));
    await removeCheckout(dir);
  }

  private async inContainer(
    containers: WorktreeContainers,
    dir: string,
    worktree: WorktreeSpec,
    signal: AbortSignal,
  ): Promise<WorktreeCheckout> {
    const { workspace, header, options, warn } = this.context;
    const { base } = worktree;
    const [start = base] = workspace.source?.known ?? [];
    const [{ ContainerCheckout }, spec, changesSetUp] = await Promise.all([
      import("../../executors/container/container-checkout.js"),
      this.specOf(base),
      base !== start && Promise.all([this.setUpOf(base), this.setUpOf(start)]).then(([a, b]) => a?.name !== b?.name),
    ]);
    const checkout = new ContainerCheckout(dir, containers, {
      ...{ runId: header.runId, top: this.snapshots.repository.top, prefix: this.prefix, worktree },
      ...{ storeDir: workspace.store.dir, changesSetUp, onCrowded: this.onCrowded, warn },
      checkout: { ...spec, setUp: options.setup ? await this.setUpOf(base) : undefined },
    });
    const isNew = !existsSync(dir);
    // With this folder, a resume knows of a container that its engine left.
    mkdirSync(dir, { recursive: true });
    await checkout.start(signal, isNew).catch((error) => {
      if (isNew) rmdirSync(dir);
      throw error;
    });
    return checkout;
  }

  private async setUpOf(base: string): Promise<CheckoutSpec["setUp"]> {
    if (!this.setUp) return undefined;
    const name = this.setUpNames.get(base) ?? setUpNameOf(this.snapshots.git, [base], this.setUp);
    this.setUpNames.set(base, name);
    return { command: this.setUp.command, allowEnv: this.context.options.allowEnv, name: await name };
  }

  private specOf(base: string): Promise<Omit<CheckoutSpec, "signal">> {
    const spec = this.specs.get(base) ?? this.readSpec(base);
    this.specs.set(base, spec);
    return spec;
  }

  private async readSpec(base: string): Promise<Omit<CheckoutSpec, "signal">> {
    const { repository, git } = this.snapshots;
    const { withheld, included } = this.context.workspace.source ?? {};
    const [name, email, { "refs/remotes/origin/HEAD": _symbolic, ...all }, { pin, alternates }, conversions] =
      await Promise.all([
        git.maybe(["config", "user.name"]),
        git.maybe(["config", "user.email"]),
        git.refs("refs/heads", "refs/tags", "refs/remotes"),
        pinOf(repository, git, base),
        conversionsOf(repository),
      ]);
    return {
      ...{ pin: { ...pin, withheld }, alternates, conversions, included, ignoresIncluded: true },
      refs: Object.fromEntries(Object.entries(all).filter(([ref]) => !ref.startsWith(`refs/heads/${CHANGE_BRANCHES}`))),
      user: name && email ? { name, email } : undefined,
    };
  }
}
