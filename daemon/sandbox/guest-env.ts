import { version } from "../../guest/support/bundle.js";
import { SANDBOX_ENV } from "../../guest/support/environment.js";
import type { GuestPaths } from "./driver.js";

/** What every supervisor is started with, on any driver, and passes on to its commands. */
export function guestEnv(sandboxId: string, paths: GuestPaths): Record<string, string> {
  return {
    WORKSPACE: paths.workspace,
    STATE_ROOT: paths.stateRoot,
    RUNTIME_ROOT: paths.runtimeRoot,
    VERSION: version(),
    [SANDBOX_ENV.sandboxId]: sandboxId,
    [SANDBOX_ENV.runsDir]: paths.runs,
  };
}
