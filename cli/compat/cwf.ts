// What Codex Workflows' clients send and read.

import type { CwfDefinition } from "../../guest/dialects/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import type { Validation } from "../workflows/validate.js";

export const ADAPTER_WORDS = ["auto", "sdk", "exec", "simulate"] as const;

/** A run's options as its MCP tool names them. */
export const TOOL_NAMES: Partial<Record<keyof RunOptions, string>> = { forceModel: "model", forceEffort: "reasoning" };

/** Only its files name their agents before they run. `page` cuts the list of them. */
export function declaredAgents(
  { definition }: Validation & { definition?: CwfDefinition },
  page: <Agent>(all: Agent[]) => { items: Agent[]; nextCursor?: number },
): object | undefined {
  if (!definition) return undefined;
  const { phases, maxConcurrency, maxAgents } = definition;
  const all = phases.flatMap(({ agents }) => agents);
  const { items, nextCursor } = page(all);
  const shown = phases.flatMap(({ id, title, agents }) => {
    const lines = agents
      .filter((agent) => items.includes(agent))
      .map(({ id, title, model, reasoningEffort, sandbox, contextFrom }) => ({
        id,
        title,
        model,
        reasoningEffort,
        sandbox,
        contextFrom,
      }));
    return lines.length > 0 ? { id, title, agents: lines } : [];
  });
  return { maxConcurrency, maxAgents, totalAgents: all.length, phases: shown, nextCursor };
}
