import type { Executor, WorktreeContainers } from "../../executors/index.js";
import type { Park, Question, QuestionOutcome, RunState, Usage } from "../../journal/index.js";
import type { Billing } from "../../providers/index.js";
import type { Json, WorkspaceSource } from "../../support/index.js";
import type { MemoryStore } from "../memory/entries.js";
import type { RunOptions } from "../options.js";
import type { PublisherRequest, Remarks } from "./outgoing.js";

/** All that differs between a run on the user's machine and one in a sandbox. Each run gets one as it starts. */
export interface RunHost {
  readonly jobId?: string;
  readonly sandboxId?: string;
  /** These apply where the caller has given no such option. */
  readonly defaults: Pick<RunOptions, "permissions" | "allowShell" | "allowFailures" | "providers">;
  /** The run is a rehearsal, whatever its options say. */
  readonly isRehearsal?: boolean;
  /** This runs calls beside the engine. */
  readonly executor: Executor;
  /** This is there where each worktree can have a container of its own. */
  readonly containers?: WorktreeContainers;
  /** This changes whenever the services beside the engine start afresh. It is absent if there are none. */
  readonly servicesId?: string;
  /** While this file keeps being touched, a silent process is waiting for the daemon. */
  readonly holdingFile?: string;
  readonly ledger: Ledger;
  /** Returns nothing for a folder that is not in a sandbox's workspace. */
  sandboxWorkspace(folder: string): SandboxWorkspace | undefined;
  /** Makes a new run known to whoever looks after this host's runs. */
  announce(runDir: string): void;
  watch(): RunWatcher;
  memory(scope: MemoryScope): MemoryStore;
  /** Puts a question to a person. It resolves to their choice, or to nothing once the time is up. */
  ask(call: AskingCall, question: CallQuestion): Promise<string | undefined>;
  /** Passes on an answer that came through the run's own socket, and says whether that call was waiting for one. */
  answer(index: number, choice: string, remarks: Partial<Remarks>): boolean;
  /** Resolves to the answers that people have really given, or to nothing where the journal can be trusted for that. */
  genuineAnswers(runId: string, question: Question): Promise<GivenAnswer[] | undefined>;
  /** Returns the commits that the publisher has already, of a change on `bases`. */
  publisherHas(bases: string[]): string[];
  /** Carries out a `publish()`, a `comment()` or a `review()`, or reads an issue. `isAllowed` is the run's `allowPublish`. */
  publish(call: AskingCall, request: PublisherRequest, isAllowed: boolean): Promise<Json>;
}

export interface Ledger {
  /** Records usage. A ledger that keeps caps of its own may return a promise of the one that is reached. */
  add(
    billing: Billing,
    spent: { usage: Usage; model: string; passedGateway: boolean },
    signal: AbortSignal,
  ): Promise<Park | undefined> | undefined;
  /** Only a ledger that keeps caps of its own has this. */
  capReached?(billing: Billing, signal: AbortSignal): Promise<Park | undefined>;
}

export interface SandboxWorkspace {
  /** The sandbox's whole workspace. */
  path: string;
  /** This is absent where the agent has no `workspace`. */
  source?: WorkspaceSource;
  /** Returns an id that lives as long as the sandbox's folders do. */
  id(): string;
}

export interface RunWatcher {
  /** This is called after each event. */
  take(run: RunState): void;
  close(): Promise<void>;
}

export interface MemoryScope {
  runId: string;
  stateRoot: string;
  /** The path under which the repository's memory is filed. */
  repository: string;
  workflow: string;
}

/** A call that may have to wait for a person. */
export interface AskingCall {
  runId: string;
  index: number;
  signal: AbortSignal;
  /** Makes the call read as waiting for an answer to this. */
  showQuestion(question: Question): void;
  /** Makes the call read as going on. */
  showOutcome(outcome: QuestionOutcome): void;
}

export interface CallQuestion extends Question {
  /** The same call has the same key in a resume. */
  key: string;
  timeoutMs?: number;
  /** An earlier run of this job left this very question open. */
  isRepeat: boolean;
}

/** An answer that the daemon gave to a call. */
export type GivenAnswer = { runId: string; call: number; answer: string };
