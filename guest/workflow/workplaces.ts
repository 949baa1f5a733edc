// The two places in which a call can work outside a worktree.

import type { CallRunner } from "../executors/index.js";
import { isOwnChange } from "../journal/index.js";
import {
  type Access,
  type CallContext,
  type CallOutcome,
  NO_EFFECT,
  type PreparedCall,
  type Workplace,
} from "./call.js";
import type { RunContext } from "./context.js";

/** The call works on the workspace's own files, and snapshots show what it did to them. */
export class InWorkspace implements Workplace {
  readonly runner: CallRunner;
  readonly mayWriteWorkspace: boolean;
  private access?: Access;
  /** The count of `code.lostOutputs` when the first attempt began. A cached answer makes no attempt. */
  private lostOutputsBefore?: number;
  private isEntered = false;

  constructor(
    private readonly call: Pick<PreparedCall, "writes" | "inputs">,
    private readonly run: Pick<RunContext, "code" | "header" | "host">,
  ) {
    this.runner = run.host.executor;
    this.mayWriteWorkspace = call.writes !== false;
  }

  /** Where nobody else works, a difference is the run's even if the call was meant only to read. */
  private readonly mayHaveWritten = (): boolean =>
    this.access === "write" ||
    (this.access === "read" && this.lostOutputsBefore !== undefined && this.run.code.workspace.isExclusive);

  async enter(): Promise<void> {
    const { code } = this.run;
    if ((this.mayWriteWorkspace || code.workspace.isExclusive) && !this.isEntered)
      await code.enter(this.mayHaveWritten);
    this.isEntered = true;
    this.lostOutputsBefore ??= code.lostOutputs;
  }

  async cwd(): Promise<string> {
    return this.run.header.workspace;
  }

  touch(access: Access): void {
    if (this.access !== "write") this.access = access;
  }

  async leave(_context: CallContext, from: number): Promise<CallOutcome> {
    const { code } = this.run;
    this.isEntered = false;
    await code.leave(this.mayHaveWritten);
    const span = { from, to: code.position, inputs: this.call.inputs };
    const changed = this.mayHaveWritten() && code.snapshots.slice(from + 1).some(isOwnChange);
    if (this.access !== "write" && !changed) return { effect: this.access ? { kind: "read", ...span } : NO_EFFECT };
    const hasLostOutput = code.lostOutputs > (this.lostOutputsBefore ?? Infinity) || undefined;
    return { effect: { kind: "wrote", ...span, changed, hasLostOutput }, isWrite: true };
  }
}

/** The call is about a commit: it reads that on another machine, or opens the worktree `worktree` on it. */
export class OnCommit implements Workplace {
  readonly runner: CallRunner;
  readonly mayWriteWorkspace = false;
  private access?: Access;

  constructor(
    private readonly base: string | undefined,
    private readonly run: Pick<RunContext, "executor" | "header">,
    private readonly worktreeOf?: (context: CallContext) => string,
  ) {
    this.runner = run.executor;
  }

  async enter(): Promise<void> {}

  async cwd(): Promise<string> {
    return this.run.header.workspace;
  }

  touch(access: Access): void {
    if (this.access !== "write") this.access = access;
  }

  async leave(context: CallContext): Promise<CallOutcome> {
    const [base, looked] = [this.base, this.access !== undefined];
    return {
      effect: base ? { kind: "commit", base, looked, worktree: this.worktreeOf?.(context) } : NO_EFFECT,
      isWrite: this.access === "write",
    };
  }
}
