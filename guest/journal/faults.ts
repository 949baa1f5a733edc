import { codeOf, messageOf } from "../support/errors.js";
import { clip } from "../support/text.js";
import type { Failure, JournalEvent } from "./events.js";

export const MAX_MESSAGE_LENGTH = 8000;

/** One call failed. The script sees it, and may go on. Any other error from a call is a fault of the whole run. */
export class CallFailure extends Error {
  override readonly name: string = "CallError";

  constructor(
    readonly code: string,
    message: string,
    /** The script finds these on the error too. */
    readonly facts?: Pick<Failure, "by" | "words">,
  ) {
    super(message);
  }
}

/** The run cannot go on. It is never turned into a branch's `null`. */
export class RunFault extends Error {
  override readonly name: string = "RunFault";

  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function failureOf(error: unknown): Failure {
  const code = codeOf(error);
  const full = code === "ENOSPC" || code === "EDQUOT";
  const message = full ? `the disk that holds the run is full (${messageOf(error)})` : messageOf(error);
  const name = error instanceof Error ? error.name : "Error";
  return { message: clip(message, MAX_MESSAGE_LENGTH), name, code, ...(error instanceof CallFailure && error.facts) };
}

/** Stands for the journal of a run that was refused before it had one. */
export function refusalEvent(refusal: unknown): JournalEvent {
  return { type: "run_ended", status: "failed", error: failureOf(refusal), n: 1, at: Date.now() };
}
