import { ADAPTERS, canRun, DEFAULT_PROVIDER, programsOf } from "../../guest/providers/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import { tell } from "../support/print.js";

/** For a run on the host that names no provider: where the usual one is missing and just one other is installed, that is taken. */
export function withInstalledProvider(options: RunOptions): RunOptions {
  if (options.provider || options.mock || options.answers) return options;
  const isInstalled = (name: string): boolean =>
    programsOf([name], options.providers, process.env).every(({ command }) => canRun(command, process.env.PATH));
  const [provider, another] = isInstalled(DEFAULT_PROVIDER) ? [] : Object.keys(ADAPTERS).filter(isInstalled);
  if (!provider || another) return options;
  tell(`Using ${provider}, the only agent program that is installed. --provider chooses another.`);
  return { ...options, provider };
}
