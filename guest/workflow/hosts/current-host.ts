import { readSandbox } from "../../support/index.js";
import { machineHost } from "./machine-host.js";
import type { RunHost } from "./run-host.js";
import { sandboxHost } from "./sandbox-host.js";

/** Chooses a run's host by this process's environment. */
export function currentHost(): RunHost {
  const sandbox = readSandbox();
  return Object.keys(sandbox).length > 0 ? sandboxHost(sandbox) : machineHost();
}
