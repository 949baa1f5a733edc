import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { basename, join } from "node:path";
import { type CheckoutState, removeTree, type WorktreeSpec } from "../../code/index.js";
import { CallFailure } from "../../journal/index.js";
import { CapReached, type Settle } from "../../meter/index.js";
import type { CommandOutcome } from "../../process/index.js";
import type { AgentRequest, Attempt, AttemptHooks } from "../../providers/provider.js";
import { currentPaths, isInside, listenAt, UserError } from "../../support/index.js";
import type { CallRunner, CommandRequest } from "../executor.js";
import { LinkLost, linkOver } from "./link.js";
import {
  type BuildOrder,
  type ContainerLoss,
  type ContainerSide,
  type EngineSide,
  JOB_WORKSPACE,
  type WorktreeContainers,
} from "./protocol.js";

/** A step whose container is lost gets so many tries. */
const MAX_TRIES = 3;

export interface ContainerOrder extends Omit<BuildOrder, "variables"> {
  runId: string;
  changesSetUp: boolean;
  /** This is called whenever others begin to wait for a container. */
  onCrowded(): void;
  warn(message: string): void;
}

interface Connection {
  socket: Socket;
  container: ContainerSide;
  ended: Promise<ContainerLoss>;
  /** Stops asking the daemon for the container. */
  letGo(): void;
}

const lossOf = ({ why }: ContainerLoss): string => `the worktree's container was lost: ${why}`;

class ContainerLost extends CallFailure {
  constructor(readonly loss: ContainerLoss) {
    super("crash", lossOf(loss));
  }
}

/** A worktree's checkout in a container of its own, and the runner of the calls there. A container that is lost is started again. */
export class ContainerCheckout implements CallRunner {
  readonly isRemote = false;
  readonly runner: CallRunner = this;
  readonly top: string;
  holdsRemains = false;
  /** Others are waiting for a container. */
  isCrowded = false;
  /** Where a person finds its files. */
  location = "its container";
  private connection?: Connection;
  private hooks?: AttemptHooks;
  private readonly reserves = new Map<number, Settle>();
  private worktree: WorktreeSpec;

  /** `dir` is the engine's folder of notes on it, whose name is its key. */
  constructor(
    readonly dir: string,
    private readonly containers: WorktreeContainers,
    private readonly order: ContainerOrder,
  ) {
    this.top = order.top;
    this.worktree = order.worktree;
  }

  /** If this fails, one that `isNew` leaves nothing. */
  async start(signal: AbortSignal, isNew: boolean): Promise<void> {
    for (let tries = 1; ; tries++) {
      try {
        return void (await this.open(signal));
      } catch (error) {
        this.leave();
        if (isNew) await this.removeContainer();
        if (!(error instanceof ContainerLost) || tries === MAX_TRIES) throw error;
      }
    }
  }

  private async open(signal: AbortSignal): Promise<Connection> {
    if (this.connection && !this.connection.socket.destroyed) return this.connection;
    this.leave();
    const connection = await this.connect(signal);
    this.connection = connection;
    const { top, prefix, storeDir, checkout } = this.order;
    const { workspace } = currentPaths();
    const asSeenThere = (path: string): string =>
      isInside(workspace, path) ? JOB_WORKSPACE + path.slice(workspace.length) : path;
    const { alternates, conversions } = checkout;
    const giveUp = (): void => void connection.socket.destroy();
    signal.addEventListener("abort", giveUp);
    try {
      await connection.container.build({
        ...{ top, prefix, storeDir, worktree: this.worktree, variables: this.containers.variables() },
        checkout: {
          ...checkout,
          alternates: alternates.map(asSeenThere),
          conversions: conversions && { ...conversions, commonDir: asSeenThere(conversions.commonDir) },
        },
      });
      return connection;
    } catch (error) {
      giveUp();
      signal.throwIfAborted();
      throw error instanceof LinkLost ? new ContainerLost(await connection.ended) : error;
    } finally {
      signal.removeEventListener("abort", giveUp);
    }
  }

  async runAgent(request: AgentRequest, hooks: AttemptHooks, worktree?: WorktreeSpec): Promise<Attempt> {
    const done = await this.call(hooks, worktree, (container) => container.runAgent(request));
    // As for a stream that was cut, the engine tries again.
    return "why" in done ? { failure: { code: done.outOfMemory ? "crash" : "cut-off", message: lossOf(done) } } : done;
  }

  async runCommand(request: CommandRequest, hooks: AttemptHooks, worktree?: WorktreeSpec): Promise<CommandOutcome> {
    for (let tries = 1; ; tries++) {
      const done = await this.call(hooks, worktree, (container) => container.runCommand(request));
      if (!("why" in done)) return done;
      if (done.outOfMemory || tries === MAX_TRIES) return { failure: { code: "crash", message: lossOf(done) } };
      this.order.warn(`"${request.label}" runs again, since ${lossOf(done)}`);
    }
  }

  /** Nothing stops this, since a call that was stopped has its work stored too. */
  async take(): Promise<CheckoutState> {
    const hooks = { signal: new AbortController().signal, onActivity() {}, onUsage() {} };
    for (let tries = 1; ; tries++) {
      const done = await this.call(hooks, undefined, (container) => container.take());
      if ("state" in done) {
        this.holdsRemains = done.holdsRemains;
        return done.state;
      }
      if (tries === MAX_TRIES) throw new ContainerLost(done);
    }
  }

  async remove(): Promise<void> {
    // The daemon hears first, or it would take the container's end for a loss.
    await this.removeContainer().finally(() => this.leave());
    await removeTree(this.dir);
  }

  private removeContainer(): Promise<void> {
    return this.containers.remove(this.order.runId, basename(this.dir));
  }

  /** Ends the container, and leaves its files. */
  leave(): void {
    this.connection?.socket.destroy();
    this.connection?.letGo();
    this.connection = undefined;
  }

  private async call<T extends object>(
    hooks: AttemptHooks,
    worktree: WorktreeSpec | undefined,
    use: (container: ContainerSide) => Promise<T>,
  ): Promise<T | ContainerLoss> {
    const { signal } = hooks;
    this.worktree = worktree ?? this.worktree;
    const opened = await this.open(signal).catch((error) => {
      if (error instanceof ContainerLost) return error.loss;
      throw error;
    });
    signal.throwIfAborted();
    if ("why" in opened) return opened;
    const { container, ended } = opened;
    const abort = (): void => void Promise.resolve(container.abort()).catch(() => undefined);
    this.hooks = hooks;
    signal.addEventListener("abort", abort);
    try {
      return await use(container);
    } catch (error) {
      signal.throwIfAborted();
      if (error instanceof LinkLost) return await ended;
      throw error;
    } finally {
      signal.removeEventListener("abort", abort);
      this.hooks = undefined;
      for (const id of this.reserves.keys()) this.engineSide.settle({ id, usd: 0 });
    }
  }

  private async connect(signal: AbortSignal): Promise<Connection> {
    const { runId, changesSetUp, onCrowded } = this.order;
    const [server, holding] = [createServer(), new AbortController()];
    const path = join(this.containers.socketsDir, `worktree-${randomUUID()}.sock`);
    await listenAt(server, path);
    const wanted = { key: basename(this.dir), socket: path, base: this.worktree.base, changesSetUp };
    const held = this.containers.hold(runId, wanted, {
      signal: holding.signal,
      onNews: ({ sandboxId, isCrowded }) => {
        this.location = `the sandbox ${sandboxId.slice(0, 12)}`;
        this.isCrowded = isCrowded;
        if (isCrowded) onCrowded();
      },
    });
    const ended = held.catch((error) => ({ why: String(error.message) }));
    try {
      const [socket] = await Promise.race([
        once(server, "connection", { signal }),
        held.then((loss) => Promise.reject(new ContainerLost(loss))),
      ]);
      return { socket, container: linkOver(socket, this.engineSide), ended, letGo: () => holding.abort() };
    } catch (error) {
      holding.abort();
      signal.throwIfAborted();
      throw error instanceof UserError ? new CallFailure("crash", error.message) : error;
    } finally {
      server.close();
    }
  }

  private readonly engineSide: EngineSide = {
    onActivity: (activity) => this.hooks?.onActivity(activity),
    onUsage: ({ usage, model }) => this.hooks?.onUsage(usage, model),
    admit: async ({ id, model, usd }) => {
      const { hooks } = this;
      try {
        const settle = await hooks?.admit?.({ model, usd: () => usd }, hooks.signal);
        if (settle && hooks === this.hooks) this.reserves.set(id, settle);
        else settle?.(0);
        return undefined;
      } catch (error) {
        if (error instanceof CapReached) return error.park;
        throw error;
      }
    },
    settle: ({ id, usd }) => {
      this.reserves.get(id)?.(usd);
      this.reserves.delete(id);
    },
  };
}
