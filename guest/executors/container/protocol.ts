// In Docker, each worktree has a container of its own, with its checkout at the workspace's own path. For example:
//
//   engine -> daemon     "worktree"           starts the container, and `worktree-process.ts` in it; lasts as long as that
//   process -> engine                         connects to a socket in a volume that both containers have
//   engine -> process    build, runCommand, take, runAgent, take, ...
//   engine -> daemon     "worktree-removal"   gives the checkout back to its pool
//
// So calls do not pass through the daemon, and go on while it is away. A container that ends in any other way keeps its
// files, and the next one with its key goes on in them.

import type { CheckoutSpec, CheckoutState, WorktreeSpec } from "../../code/index.js";
import type { Activity, Park, Usage } from "../../journal/events.js";
import type { CommandOutcome } from "../../process/index.js";
import type { AgentRequest, Attempt } from "../../providers/provider.js";
import type { CommandRequest } from "../executor.js";

/** A worktree's container can read the job's workspace here. It is as deep as `/workspace`, so relative links still hold. */
export const JOB_WORKSPACE = "/.agent-compose-workspace";

/** A process in such a container prints this line when a set-up that it ran has ended. */
export const SET_UP_ENDED = "set-up ended\n";

export interface WantedContainer {
  /** This names the container's files, among those of one sandbox's worktrees. */
  key: string;
  /** The engine listens here. */
  socket: string;
  base: string;
  /** The base has other inputs for set-up than the commit that the workspace was made from. */
  changesSetUp: boolean;
}

/** What the daemon tells a process that it starts in a worktree's container. */
export interface ContainerStart {
  /** The commit of the fresh checkout that it has put in the workspace, if any. */
  commit?: string;
  /** It has no result of set-up for this base, so the process has to run this command. */
  setUp?: string;
}

export interface ContainerLoss {
  why: string;
  outOfMemory?: boolean;
}

export interface ContainerNews {
  sandboxId: string;
  /** Others are waiting for a container. */
  isCrowded: boolean;
}

/** The engine's way to the daemon's containers. */
export interface WorktreeContainers {
  /** Each container has these two folders too. */
  readonly socketsDir: string;
  readonly runsDir: string;
  /** Returns the engine's variables, but for those that hold only in its own container. */
  variables(): Record<string, string | undefined>;
  /** Resolves when the container has ended. */
  hold(
    runId: string,
    wanted: WantedContainer,
    listening: { signal: AbortSignal; onNews(news: ContainerNews): void },
  ): Promise<ContainerLoss>;
  remove(runId: string, key: string): Promise<void>;
}

export interface BuildOrder {
  top: string;
  prefix: string;
  storeDir: string;
  checkout: Omit<CheckoutSpec, "signal">;
  worktree: WorktreeSpec;
  variables: Record<string, string | undefined>;
}

/** What the engine calls in a container, one at a time. `abort` stops the one that is under way. */
export interface ContainerSide {
  build(order: BuildOrder): Promise<void>;
  runAgent(request: AgentRequest): Promise<Attempt>;
  runCommand(request: CommandRequest): Promise<CommandOutcome>;
  take(): Promise<{ state: CheckoutState; holdsRemains: boolean }>;
  abort(): void;
}

/** An attempt's hooks. */
export interface EngineSide {
  onActivity(activity: Activity): void;
  onUsage(spent: { usage: Usage; model?: string }): void;
  /** Resolves to the cap that is reached, if one is. */
  admit(request: { id: number; model: string; usd: number }): Promise<Park | undefined>;
  settle(request: { id: number; usd: number }): void;
}
