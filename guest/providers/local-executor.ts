import { mockAttempt } from "./mock.js";
import type { Executor } from "./provider.js";
import { MOCK } from "./registry.js";

let programs: Promise<typeof import("./program-attempt.js")> | undefined;

/** Runs each call as a process on this machine. */
export const localExecutor: Executor = {
  async run(request, hooks) {
    if (request.provider === MOCK) return mockAttempt(request, hooks);
    // A run that reuses everything, or runs on mock, need not load this.
    programs ??= import("./program-attempt.js");
    return (await programs).programAttempt(request, hooks);
  },
};
