import { RunFault } from "../journal/faults.js";
import type { RunState } from "../journal/fold.js";
import { programsOf } from "../providers/index.js";
import { DEFAULT_PROVIDER, resolveProvider } from "../providers/registry.js";
import { didYouMean } from "../support/suggest.js";
import { aliased, mapKeysOf } from "./calls/route.js";
import type { RunBase } from "./context.js";
import type { RunHost } from "./hosts/run-host.js";
import type { ResolvedOptions, RunOptions } from "./options.js";
import { resolveOptions } from "./options.js";
import type { Script } from "./script/dialect.js";

/** Fills in a host's defaults, lays the run's own `providers` over the host's, and refuses names that cannot work. */
export function optionsOn({ defaults }: Pick<RunHost, "defaults">, given: RunOptions): ResolvedOptions {
  const providers = { ...defaults.providers, ...given.providers };
  for (const name of [given.provider ?? DEFAULT_PROVIDER, ...Object.keys(providers)]) resolveProvider(name, providers);
  return resolveOptions({ ...given, providers }, defaults);
}

/** Refuses the caller's models before any call is paid for. A script's own are checked when they are first used. */
export async function checkCallersModels(
  source: string,
  { options, warn, executor }: RunBase,
  declared: string[] = [],
): Promise<void> {
  if (options.mock) return;
  const usual = resolveProvider(options.provider ?? DEFAULT_PROVIDER, options.providers);
  const named = [
    options.forceModel ?? options.model ?? usual.model ?? usual.defaultModel,
    ...Object.values(options.modelMap ?? {}),
    ...Object.keys(options.modelAliases ?? {}),
    ...declared,
  ];
  const models = named.flatMap((model) => aliased(model, options) ?? []);
  const unknown = await executor.unknownModels(usual.provider, usual, models, warn);
  // Where calls choose providers, a name that is nothing like this one's may be meant for another.
  const mayMix = declared.length === 0 && /\bprovider\b/.test(source);
  const refused = unknown.filter(({ suggestion }) => suggestion || !mayMix);
  if (refused.length > 0) throw new RunFault("unknown-model", refused.map(({ message }) => message).join("\n"));
}

/** A key that is misspelt would otherwise leave its calls on another model without a word. */
export function warnOfUnusedMapKeys({ calls }: RunState, { options, warn }: RunBase): void {
  if (!options.modelMap) return;
  const usable = new Set(
    calls.flatMap(({ identity, description }) => mapKeysOf({ ...description, name: identity.name })),
  );
  for (const key of Object.keys(options.modelMap)) {
    if (!usable.has(key)) warn(`the model map's "${key}" matched no phase and no agent.${didYouMean(key, usable)}`);
  }
}

/** Refuses a run whose script names a program that is not there, before another's calls are paid for. */
export function checkPrograms({ providers = [] }: Script, { options, executor }: RunBase): void {
  if (options.mock) return;
  const named = providers.map((name) => name ?? options.provider ?? DEFAULT_PROVIDER);
  const missing = programsOf(named, options.providers, process.env).filter(({ command }) =>
    executor.lacksProgram(command),
  );
  const lines = missing.map(
    ({ provider, command, install }) =>
      `the workflow uses ${provider}, but "${command}" was not found. Install it: ${install}`,
  );
  if (lines.length > 0) throw new RunFault("missing-program", lines.join("\n"));
}
