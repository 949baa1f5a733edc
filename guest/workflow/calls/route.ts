import { RunFault } from "../../journal/faults.js";
import {
  adapterOf,
  DEFAULT_PROVIDER,
  MOCK,
  providerNamed,
  resolveProvider,
  unknownProviderMessage,
} from "../../providers/registry.js";
import type { ProgramSettings } from "../../providers/settings.js";
import { setting } from "../../support/environment.js";
import type { RunOptions } from "../options.js";
import { labelOfAllItems } from "./default-labels.js";
import type { CallLabels } from "./kind.js";

export interface Route {
  provider: string;
  model?: string;
  effort?: string;
  program?: ProgramSettings;
}

/** Returns the keys of `modelMap` that can stand for a call, the strongest first. */
export function mapKeysOf({ name, label, phase }: CallLabels): string[] {
  const agents = [...new Set([name ?? [], label, labelOfAllItems(label)].flat())];
  return [...agents.map((agent) => `${phase}:${agent}`), ...agents, phase];
}

function entryOf(map: Record<string, string> = {}, keys: (string | undefined)[]): string | undefined {
  const key = keys.find((one) => one !== undefined && Object.hasOwn(map, one));
  return key === undefined ? key : map[key];
}

export function aliased(model: string | undefined, { modelAliases }: RunOptions): string | undefined {
  return entryOf(modelAliases, [model]) ?? model;
}

/** Decides a call's provider, model and effort from what it asked for. The caller's choices beat the workflow's. */
export function route(asked: Partial<Route>, labels: CallLabels, options: RunOptions): Route {
  // The name is checked also in a mock run, whose purpose is to find such mistakes.
  if (asked.provider && !providerNamed(asked.provider, options.providers)) {
    throw new RunFault("usage", unknownProviderMessage(asked.provider, options.providers));
  }
  const ofRun = resolveProvider(options.provider ?? DEFAULT_PROVIDER, options.providers);
  const own = asked.provider ? resolveProvider(asked.provider, options.providers) : undefined;
  const { provider, model, effort, defaultModel, defaultEffort, ...program } = own ?? ofRun;
  const chosenEffort = options.forceEffort ?? asked.effort ?? own?.effort ?? options.effort ?? effort ?? defaultEffort;

  // The run's model is a name of the run's provider, and means nothing to another.
  const isRuns = provider === ofRun.provider;
  const candidates = [
    entryOf(options.modelMap, mapKeysOf(labels)),
    (isRuns || !options.provider) && options.forceModel,
    asked.model,
    own?.model,
    isRuns && options.model,
    model,
    defaultModel,
    adapterOf(provider).takesDefaultModel && setting("LLM_MODEL"),
  ];
  const chosenModel = aliased(candidates.find(Boolean) || undefined, options);
  if (options.mock) return { provider: MOCK, model: chosenModel, effort: chosenEffort };
  return {
    provider,
    model: chosenModel,
    effort: chosenEffort,
    program: Object.keys(program).length > 0 ? program : undefined,
  };
}
