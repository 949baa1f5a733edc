import type { CallDescription } from "../journal/events.js";
import { MOCK } from "../providers/registry.js";
import type { RunSetting } from "./calls/call.js";
import { RunFault } from "./faults.js";
import { isBuiltIn } from "./shipped.js";

function howItWrites(call: CallDescription, { header, options }: RunSetting): string | undefined {
  if (call.kind === "shell") return "runs a command";
  if (call.kind === "tool") return isBuiltIn(header.file ?? "") ? undefined : "runs a tool's code";
  if (call.kind !== "agent" || call.provider === MOCK) return undefined;
  if (call.permissions !== "read-only") return `has ${call.permissions} permissions`;
  const hasOwnCommands = Object.values(options.providers ?? {}).some(({ command, args }) => command || args?.length);
  return hasOwnCommands ? "may run a command that the project's settings give" : undefined;
}

/** No reading of a script can tell all that it will ask for, so a run that must not write is checked call by call. */
export function guardWrites(call: CallDescription, setting: RunSetting): void {
  const how = setting.header.options.refuseWrites && howItWrites(call, setting);
  if (how) throw new RunFault("needs-approval", `"${call.label}" ${how}, and this run has no approval to write`);
}
