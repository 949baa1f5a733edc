import { loadValue } from "../../guest/journal/index.js";
import { MOCK, providerNamed } from "../../guest/providers/index.js";
import { runEngine } from "../../guest/start/index.js";
import type { JsonObject } from "../../guest/support/index.js";
import { currentPaths, EXIT, UserError } from "../../guest/support/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import { newRunId } from "../../guest/workflow/index.js";
import type { Planner } from "./plan.js";

const SCRIPT = `export const meta = { name: "plan", description: "Ask for a WorkflowSpec" };
return agent(args.prompt, { label: "plan", permissions: "read-only", schema: args.schema });`;

const object = (properties: JsonObject): JsonObject => ({
  type: "object",
  properties,
  required: Object.keys(properties),
});

/** `mock` can only fill in a schema, so it gets one whose every instance is a valid plan. */
function oneStepSchema(profiles: string[]): JsonObject {
  const [text, slug] = [{ type: "string" }, { const: "mock" }];
  const root = object({ type: { const: "agent" }, id: slug, agent: { enum: profiles }, prompt: text });
  return object({ name: slug, description: text, root });
}

/** Asks `options.provider`, as a run of one read-only call in `dir`. */
export function providerPlanner(dir: string, options: RunOptions, profiles: string[], signal?: AbortSignal): Planner {
  const schema = providerNamed(options.provider ?? "") === MOCK ? oneStepSchema(profiles) : null;
  return async (prompt) => {
    const request = { runId: newRunId(), source: SCRIPT, args: { prompt, schema }, workspace: dir, options };
    const { run, runDir } = await runEngine({ ...request, stateRoot: currentPaths().stateRoot }, { signal });
    if (!run.result) {
      const { message = run.status, name } = run.calls[0]?.result?.error ?? run.error ?? {};
      throw name === "CallError" ? new Error(message) : new UserError(message, EXIT.failed);
    }
    const reply = loadValue(runDir, run.result);
    return typeof reply === "string" ? reply : JSON.stringify(reply);
  };
}
