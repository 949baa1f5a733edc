import { runScriptCommand } from "../process/index.js";
import { canRun } from "../providers/index.js";
import { mockAttempt } from "../providers/mock/mock.js";
import { programAttempt } from "../providers/program-attempt.js";
import { MOCK, unknownModelsOf } from "../providers/registry.js";
import type { SandboxSettings } from "../support/index.js";
import type { Executor } from "./executor.js";

/** Runs each call as a process beside the engine. */
export function localExecutor(sandbox: SandboxSettings = {}): Executor {
  return {
    isRemote: false,
    runAgent: (request, hooks) =>
      request.provider === MOCK ? mockAttempt(request, hooks) : programAttempt(request, hooks, sandbox),
    runCommand: ({ command, cwd }, { signal }) => runScriptCommand(command, cwd, signal, sandbox.holdingFile),
    lacksProgram: (command) => !canRun(command, process.env.PATH),
    unknownModels: (provider, program, models, warn) => unknownModelsOf(provider, program, models, warn, sandbox),
    close: async () => {},
  };
}
