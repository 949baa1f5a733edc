import { simple } from "acorn-walk";
import { parseSource } from "../../isolate/source.js";
import { REVIEW_FORMAT, SEVERITIES, VERDICTS } from "../../reviews/review.js";
import { sha256 } from "../../support/hash.js";
import type { JsonObject } from "../../support/json.js";
import { plural } from "../../support/text.js";
import { mapKeysOf } from "../../workflow/calls/route.js";
import type { Dialect } from "../../workflow/script/dialect.js";
import { runningData } from "../data-body.js";
import { keyOf } from "../syntax.js";
import { readDefinition } from "./definition.js";
import { type CwfConfig, cwfPrelude } from "./prelude.js";
import { RunStore } from "./store.js";

/** It stands for "no model". */
const PLACEHOLDER = "Codex";

const FILLED: JsonObject = { type: "string", minLength: 1 };
const FINDINGS: JsonObject = {
  type: "array",
  items: {
    type: "object",
    properties: {
      verdict: { type: "string", enum: [...VERDICTS] },
      severity: { type: "string", enum: [...SEVERITIES] },
      summary: FILLED,
      confidence: { type: "number", minimum: 0, maximum: 1 },
      evidence: { type: "array", items: FILLED },
      repro: FILLED,
      details: { type: "string" },
    },
    required: ["verdict", "severity", "summary", "confidence"],
  },
};
const schema: JsonObject = { type: "object", properties: { findings: FINDINGS }, required: ["findings"] };
const config: CwfConfig = {
  format: REVIEW_FORMAT,
  schema,
  replySchema: { ...schema, ...FINDINGS, type: ["object", "array"] },
};

export const cwf: Dialect = {
  name: "cwf",
  folders: [],
  async parse(source, { options, read }, program = parseSource(source, "module")) {
    let place = 0;
    simple(program, {
      CallExpression({ callee, start }) {
        if (keyOf(callee) === "workflow") place = start;
      },
    });
    const definition = await readDefinition(source, program, place, read);
    const { name, description, phases, maxConcurrency } = definition;
    const unset = (model: string | undefined): string | undefined => (model === PLACEHOLDER ? undefined : model);
    const forceModel = unset(options.forceModel);
    const agents = phases.flatMap((phase) => phase.agents.map((agent) => ({ phase: phase.id, agent })));
    const models = agents.flatMap(({ phase, agent }) => {
      const keys = mapKeysOf({ phase, name: agent.id, label: `${phase}:${agent.title}` });
      return (!forceModel && !keys.some((key) => options.modelMap?.[key]) && unset(agent.model)) || [];
    });
    let store: RunStore | undefined;
    const runnable = phases.map((phase) => ({
      ...phase,
      agents: phase.agents.map((agent) => ({ ...agent, model: unset(agent.model) })),
    }));
    return {
      ...runningData(source, { ...definition, phases: runnable }),
      meta: { name, description, phases: phases.map(({ id, title }) => ({ title: id, detail: title })) },
      // Here an agent's own reasoning effort beats the caller's.
      options: {
        ...options,
        concurrency: options.concurrency ?? maxConcurrency,
        forceModel,
        effort: options.forceEffort ?? options.effort,
        forceEffort: undefined,
      },
      models,
      summary: `${plural(agents.length, "agent")} in ${plural(phases.length, "phase")}, ${maxConcurrency} at once.`,
      facts: { ok: true, definition: definition as JsonObject, hash: sha256(source.text), errors: [] },
      async follow(runDir, run) {
        store = new RunStore(definition, runDir, run);
        return store;
      },
      writeReports: async (ended) => store?.end(ended),
    };
  },
  prelude: () => ({ code: `${cwfPrelude}`, config }),
};
