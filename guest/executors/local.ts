import { mockAttempt } from "../providers/mock/mock.js";
import { programAttempt } from "../providers/program-attempt.js";
import { MOCK } from "../providers/registry.js";
import type { Executor } from "./executor.js";

/** Runs each call as a process on this machine. */
export const localExecutor: Executor = {
  run: (request, hooks) => (request.provider === MOCK ? mockAttempt(request, hooks) : programAttempt(request, hooks)),
};
