import type { RunOptions } from "../journal/events.js";
import type { RunState } from "../journal/fold.js";
import { unknownCodexModels } from "../providers/codex-models.js";
import { DEFAULT_PROVIDER, resolveProvider } from "../providers/registry.js";
import { EFFORTS } from "../providers/settings.js";
import { SANDBOX_ENV, setting } from "../support/environment.js";
import { UserError } from "../support/errors.js";
import { didYouMean } from "../support/suggest.js";
import type { RunSetting } from "./calls/call.js";
import { aliased, mapKeysOf } from "./calls/route.js";
import { RunFault } from "./faults.js";

/** Lays a run's own `providers` over those of its sandbox's compose file, and refuses options that cannot work. */
export function withProviders(given: RunOptions): RunOptions {
  const providers = { ...JSON.parse(setting(SANDBOX_ENV.providers) ?? "{}"), ...given.providers };
  for (const name of [given.provider ?? DEFAULT_PROVIDER, ...Object.keys(providers)]) resolveProvider(name, providers);
  for (const effort of [given.effort, given.forceEffort]) {
    if (effort && !EFFORTS.some((known) => known === effort)) {
      throw new UserError(
        `the effort must be one of ${EFFORTS.join(", ")}, not "${effort}".${didYouMean(effort, EFFORTS)}`,
      );
    }
  }
  return { ...given, providers };
}

/** Refuses the caller's Codex models before any call is paid for. A script's own are checked when they are first used. */
export async function checkCallersModels(
  source: string,
  { options, warn }: RunSetting,
  declared: string[] = [],
): Promise<void> {
  const codex = resolveProvider(options.provider ?? DEFAULT_PROVIDER, options.providers);
  if (options.mock || codex.provider !== "codex") return;
  const named = [
    options.forceModel ?? options.model ?? codex.model ?? codex.defaultModel,
    ...Object.values(options.modelMap ?? {}),
    ...Object.keys(options.modelAliases ?? {}),
    ...declared,
  ];
  const unknown = await unknownCodexModels(
    named.flatMap((model) => aliased(model, options) ?? []),
    codex,
    warn,
  );
  // Where calls choose providers, a name that is nothing like Codex's may be meant for another.
  const mayMix = declared.length === 0 && /\bprovider\b/.test(source);
  const refused = unknown.filter(({ suggestion }) => suggestion || !mayMix);
  if (refused.length > 0) throw new RunFault("unknown-model", refused.map(({ message }) => message).join("\n"));
}

/** A key that is misspelt would otherwise leave its calls on another model without a word. */
export function warnOfUnusedMapKeys({ calls }: RunState, { options, warn }: RunSetting): void {
  if (!options.modelMap) return;
  const usable = new Set(
    calls.flatMap(({ identity, description }) => mapKeysOf({ ...description, name: identity.name })),
  );
  for (const key of Object.keys(options.modelMap)) {
    if (!usable.has(key)) warn(`the model map's "${key}" matched no phase and no agent.${didYouMean(key, usable)}`);
  }
}
