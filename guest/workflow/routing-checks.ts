import { RunFault } from "../journal/faults.js";
import type { RunState } from "../journal/fold.js";
import { canRun, programsOf } from "../providers/index.js";
import { DEFAULT_PROVIDER, resolveProvider, unknownModelsOf } from "../providers/registry.js";
import { SANDBOX_ENV, setting } from "../support/environment.js";
import { didYouMean } from "../support/suggest.js";
import { aliased, mapKeysOf } from "./calls/route.js";
import type { RunContext } from "./context.js";
import type { RunOptions } from "./options.js";
import type { Script } from "./script/dialect.js";

/** Lays a run's own `providers` over those of its sandbox's compose file, and refuses options that cannot work. */
export function withProviders(given: RunOptions): RunOptions {
  const providers = { ...JSON.parse(setting(SANDBOX_ENV.providers) ?? "{}"), ...given.providers };
  for (const name of [given.provider ?? DEFAULT_PROVIDER, ...Object.keys(providers)]) resolveProvider(name, providers);
  return { ...given, providers };
}

/** Refuses the caller's models before any call is paid for. A script's own are checked when they are first used. */
export async function checkCallersModels(
  source: string,
  { options, warn }: RunContext,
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
  const unknown = await unknownModelsOf(usual.provider, usual, models, warn);
  // Where calls choose providers, a name that is nothing like this one's may be meant for another.
  const mayMix = declared.length === 0 && /\bprovider\b/.test(source);
  const refused = unknown.filter(({ suggestion }) => suggestion || !mayMix);
  if (refused.length > 0) throw new RunFault("unknown-model", refused.map(({ message }) => message).join("\n"));
}

/** A key that is misspelt would otherwise leave its calls on another model without a word. */
export function warnOfUnusedMapKeys({ calls }: RunState, { options, warn }: RunContext): void {
  if (!options.modelMap) return;
  const usable = new Set(
    calls.flatMap(({ identity, description }) => mapKeysOf({ ...description, name: identity.name })),
  );
  for (const key of Object.keys(options.modelMap)) {
    if (!usable.has(key)) warn(`the model map's "${key}" matched no phase and no agent.${didYouMean(key, usable)}`);
  }
}

/** Refuses a run whose script names a program that is not there, before another's calls are paid for. */
export function checkPrograms({ providers = [] }: Script, { options }: RunContext): void {
  if (options.mock) return;
  const named = providers.map((name) => name ?? options.provider ?? DEFAULT_PROVIDER);
  const missing = programsOf(named, options.providers, process.env).filter(
    ({ command }) => !canRun(command, process.env.PATH),
  );
  const lines = missing.map(
    ({ provider, command, install }) =>
      `the workflow uses ${provider}, but "${command}" was not found. Install it: ${install}`,
  );
  if (lines.length > 0) throw new RunFault("missing-program", lines.join("\n"));
}
