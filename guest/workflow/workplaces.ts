// Where a call works when it is in no worktree.

import type { CallRunner } from "../executors/index.js";
import { CallFailure, isOwnChange } from "../journal/index.js";
import {
  type Access,
  type CallContext,
  type CallOutcome,
  NO_EFFECT,
  type PreparedCall,
  type Workplace,
} from "./call.js";
import type { RunContext } from "./context.js";
import type { Writer } from "./snapshots/code-record.js";
import { sendingSnapshots } from "./snapshots/sending.js";

/** The call works on the workspace's own files, and snapshots show what it did to them. */
export class InWorkspace implements Workplace, Writer {
  readonly runner: CallRunner;
  readonly mayWriteWorkspace: boolean;
  readonly isCommand: boolean;
  private access?: Access;
  /** The count of `code.lostOutputs` when the first attempt began. A cached answer makes no attempt. */
  private lostOutputsBefore?: number;
  private isEntered = false;

  constructor(
    private readonly call: Pick<PreparedCall, "writes" | "inputs" | "details">,
    private readonly run: Pick<RunContext, "code" | "header" | "host" | "executor" | "serviceData">,
  ) {
    this.isCommand = call.details.provider === undefined;
    this.runner = run.executor.isRemote && !this.isCommand ? sendingSnapshots(run) : run.host.executor;
    this.mayWriteWorkspace = call.writes !== false;
  }

  /** Where nobody else works, a difference is the run's even if the call was meant only to read. */
  mayHaveWritten(): boolean {
    const hasRunHere = this.lostOutputsBefore !== undefined && !this.runner.isRemote;
    return this.access === "write" || (this.access === "read" && hasRunHere && this.run.code.workspace.isExclusive);
  }

  async enter(signal: AbortSignal): Promise<void> {
    const { code, serviceData } = this.run;
    await serviceData.fill(signal);
    if (!this.isEntered) await code.enter(this.mayWriteWorkspace || code.workspace.isExclusive ? this : undefined);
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
    const [{ code, header }, { inputs }] = [this.run, this.call];
    await code.leave(this, this.isEntered && this.access !== undefined);
    this.isEntered = false;
    if (!this.access) return { effect: NO_EFFECT };
    const span = { from, to: code.position, inputs, unseen: inputs && (await code.observe(inputs)).unseen };
    const failure = this.mayHaveWritten() && code.failure;
    const changed = Boolean(failure) || (this.mayHaveWritten() && code.snapshots.slice(from + 1).some(isOwnChange));
    if (this.access === "read" && !changed) return { effect: { kind: "read", ...span } };
    const hasLostOutput = code.lostOutputs > (this.lostOutputsBefore ?? Infinity) || undefined;
    return {
      effect: { kind: "wrote", ...span, changed, hasLostOutput, isCommand: this.isCommand || undefined },
      isWrite: true,
      ...(failure && {
        error: new CallFailure(
          "git",
          `what the call left could not be stored, and stays in ${header.workspace}: ${failure}`,
        ),
      }),
    };
  }
}

/** The call opens a worktree on a commit. */
export function onCommit(
  base: string | undefined,
  run: Pick<RunContext, "host" | "header">,
  idOf: (context: CallContext) => string,
): Workplace {
  return {
    runner: run.host.executor,
    mayWriteWorkspace: false,
    enter: async () => {},
    cwd: async () => run.header.workspace,
    touch() {},
    leave: async (context) => ({
      effect: base ? { kind: "commit", base, looked: true, worktree: idOf(context) } : NO_EFFECT,
    }),
  };
}
