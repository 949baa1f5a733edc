import type { CheckoutState, WorktreeSpec } from "../code/index.js";
import type { CommandOutcome, CommandSpec } from "../process/index.js";
import type { UnknownModel } from "../providers/adapter.js";
import type { AgentRequest, Attempt, AttemptHooks } from "../providers/provider.js";
import type { ProgramSettings } from "../providers/settings.js";

/** One run of a script's command. It is plain data, so that it can be run on another machine. */
export interface CommandRequest extends Pick<AgentRequest, "cwd" | "label" | "ticket"> {
  command: CommandSpec;
}

/** `checkout` is how the worktree was left, where the executor built one for the call. */
export type Executed<Result> = Result & { checkout?: CheckoutState };

/** Runs agent attempts and commands. A failed one resolves; a promise rejects only when the run itself cannot go on. */
export interface CallRunner {
  /** Its calls run on other machines: they outlive the engine, and share no workspace with it. */
  readonly isRemote: boolean;
  /** A remote executor builds `worktree` where the call runs. */
  runAgent(request: AgentRequest, hooks: AttemptHooks, worktree?: WorktreeSpec): Promise<Executed<Attempt>>;
  runCommand(request: CommandRequest, hooks: AttemptHooks, worktree?: WorktreeSpec): Promise<Executed<CommandOutcome>>;
}

/** Where a run's calls are carried out. */
export interface Executor extends CallRunner {
  /** These two find mistakes before any call is paid for. An executor that cannot tell finds none. */
  lacksProgram(command: string): boolean;
  unknownModels(
    provider: string,
    program: ProgramSettings | undefined,
    models: string[],
    warn: (message: string) => void,
  ): Promise<UnknownModel[]>;
  /** This is called when the run has ended. */
  close(status: string): Promise<void>;
}
