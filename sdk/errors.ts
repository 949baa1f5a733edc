import type { Unfinished, Update } from "../guest/journal/index.js";

/** The run failed or was aborted. Pass `outcome.runId` as `resumeRunId` to go on from where it stopped. */
export class RuntimeWorkflowError extends Error {
  override readonly name: string = "RuntimeWorkflowError";

  constructor(readonly outcome: Unfinished) {
    super(outcome.error.message);
  }
}

/** The engine ended, or was ended, without saying how the run came out. Its finished calls can still be reused. */
abstract class NoOutcomeError extends Error {
  constructor(
    message: string,
    readonly events: Update[] = [],
    readonly stderr: string = "",
    readonly runId?: string,
  ) {
    super(message);
  }
}

/** `timeoutMs` passed, and the engine did not wind down within a second. */
export class RuntimeWorkflowTimeoutError extends NoOutcomeError {
  override readonly name: string = "RuntimeWorkflowTimeoutError";
}

/** The engine's process died. */
export class RuntimeWorkflowProtocolError extends NoOutcomeError {
  override readonly name: string = "RuntimeWorkflowProtocolError";
}
