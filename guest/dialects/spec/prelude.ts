import type { Json, JsonObject } from "../../support/json.js";
import type { AgentProfile } from "../../workflow/options.js";
import type { Kernel, Position, ScriptRunner } from "../../workflow/script/kernel.js";
import type { inLanes } from "../lanes.js";
import type { interpretSpec, SpecOperations } from "./interpret.js";
import type { WorkflowSpec } from "./types.js";

/** The interpreter's operations, on the kernel. It is sent into QuickJS as its own text, and can use nothing outside itself. */
export function specPrelude(
  kernel: Kernel,
  profiles: Record<string, AgentProfile>,
  interpret: typeof interpretSpec,
  lanes: typeof inLanes,
): ScriptRunner {
  /** `prefix` keeps the keys of a spec that is a child workflow apart from its siblings'. */
  const operationsAt = (place: Position, prefix: string): SpecOperations => ({
    async agent({ executionId, profile, message }) {
      const { provider, model, schema, permissions, systemPrompt } = profiles[profile] as AgentProfile;
      const options = { agentType: profile, provider, model, schema, permissions };
      const input = kernel.copy({ prompt: message, options, traits: { systemPrompt } }, "the call") as JsonObject;
      const key = prefix + executionId;
      const name = key.slice(key.lastIndexOf("/") + 1);
      const own: Position = { ...place, scope: { ...place.scope, path: key.slice(0, -name.length - 1) } };
      const label = executionId.split("/").slice(1).join("/");
      const answer = kernel.within(own, () => kernel.call("agent", input, { label }, { id: { key, name } }));
      const output = await answer.catch((error: Error) => {
        throw Object.assign(error, { message: `${executionId} failed: ${error.message}`, stack: "" });
      });
      kernel.join(place, own);
      return output as Json;
    },
    async parallel(branches, limit) {
      const places = branches.map(() => kernel.open(place, "branch"));
      const tasks = branches.map((branch, index) => () => branch(operationsAt(places[index] as Position, prefix)));
      const outputs = await lanes(tasks, limit);
      for (const end of places) kernel.join(place, end);
      return outputs;
    },
  });

  return (body, args) => {
    const here = kernel.here();
    const operations = operationsAt(here, here.scope.depth === 0 ? "" : `${here.scope.path}/`);
    return body({ run: (spec: WorkflowSpec) => interpret(spec, (args ?? null) as Json, operations) });
  };
}
