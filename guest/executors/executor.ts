import type { AgentRequest, Attempt, AttemptHooks } from "../providers/provider.js";

/** Where calls run. A failed attempt resolves; the promise rejects only when the run itself cannot go on. */
export interface Executor {
  /** Its attempts run on other machines: they outlive the engine, and share no workspace with it. */
  readonly remote?: boolean;
  run(request: AgentRequest, hooks: AttemptHooks): Promise<Attempt>;
  /** Called when the run has ended. */
  close?(status: string): Promise<void>;
}
