import { accessSync, constants } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { Environment } from "../meter/index.js";
import { isFile } from "../support/index.js";
import { adapterOf, commandOf, MOCK, providerNamed, resolveProvider } from "./registry.js";
import type { ProviderSettings } from "./settings.js";

export interface NeededProgram {
  provider: string;
  command: string;
  install: string;
}

/** The programs behind some providers' names. One that is given by a relative path may not be built yet, and is left out. */
export function programsOf(
  names: string[],
  configured: Record<string, ProviderSettings> | undefined,
  env: Environment,
): NeededProgram[] {
  const programs = new Map<string, NeededProgram>();
  for (const name of names.filter((one) => providerNamed(one, configured))) {
    const settings = resolveProvider(name, configured);
    const adapter = adapterOf(settings.provider);
    const command = commandOf(adapter, settings, env);
    if (settings.provider !== MOCK && (isAbsolute(command) || !command.includes("/")))
      programs.set(command, { provider: settings.provider, command, install: adapter.install });
  }
  return [...programs.values()];
}

export function canRun(command: string, path: string = ""): boolean {
  return (isAbsolute(command) ? [command] : path.split(":").map((dir) => join(dir, command))).some((file) => {
    try {
      accessSync(file, constants.X_OK);
      return isFile(file);
    } catch {
      return false;
    }
  });
}
