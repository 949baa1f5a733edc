import { SUPERVISOR_ENV } from "../../guest/supervisor/index.js";
import { sandboxVariables, version } from "../../guest/support/index.js";
import type { SandboxAccess } from "../compose/exposure.js";
import type { GuestPaths } from "./driver.js";

/** What every supervisor is started with, on any driver, and passes on to its commands. */
export function guestEnv(sandboxId: string, paths: GuestPaths): Record<string, string> {
  return {
    WORKSPACE: paths.workspace,
    STATE_ROOT: paths.stateRoot,
    RUNTIME_ROOT: paths.runtimeRoot,
    VERSION: version(),
    ...sandboxVariables({ id: sandboxId, runsDir: paths.runs }),
  };
}

/** Tells a supervisor of its network and its logins. `placeOf` gives a login's path as the guest sees it. */
export function accessEnv(
  { network, passthrough, logins }: SandboxAccess,
  placeOf: (login: SandboxAccess["logins"][number]) => string,
): Record<string, string> {
  const places = Object.fromEntries(logins.map((login) => [login.name, placeOf(login)]));
  return {
    ...(network === "allow" && { [SUPERVISOR_ENV.egressProxy]: "1" }),
    ...(passthrough.length > 0 && {
      ...sandboxVariables({ passthrough }),
      [SUPERVISOR_ENV.logins]: JSON.stringify(places),
    }),
  };
}
