import { mockAttempt } from "./mock.js";
import type { Executor } from "./provider.js";
import { ADAPTERS, MOCK } from "./registry.js";

let programs: Promise<typeof import("./program-attempt.js")> | undefined;

/** Runs each call as a process on this machine. */
export const localExecutor: Executor = {
  async run(request, hooks) {
    if (request.provider === MOCK) return mockAttempt(request);
    const adapter = ADAPTERS[request.provider];
    if (!adapter) {
      return {
        failure: { code: "missing-program", message: `this release cannot run the ${request.provider} provider` },
      };
    }
    // A run that reuses everything, or runs on mock, need not load execa.
    programs ??= import("./program-attempt.js");
    return (await programs).programAttempt(adapter, request, hooks);
  },
};
