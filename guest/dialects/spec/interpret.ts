import type { Json } from "../../support/json.js";
import type { Step, ValueSource, WorkflowSpec } from "./types.js";

export interface SpecCall {
  /** The workflow's name and the ids from the root down, with the index in each map and repeat, joined by `/`. */
  executionId: string;
  profile: string;
  prompt: string;
  input: Json;
  /** What the agent is told: the prompt, and then the input unless that is null. */
  message: string;
}

/** What a spec runs on. A profile's model, schema and permissions are for `agent` to look up. */
export interface SpecOperations {
  agent(call: SpecCall): Promise<Json>;
  /**
   * Runs branches, at most `limit` at once, and gives their outputs in order: `inLanes` does that. Each is handed the
   * operations that it is to use, which may be these same ones.
   */
  parallel(branches: ((operations: SpecOperations) => Promise<Json>)[], limit: number): Promise<Json[]>;
}

/** Runs a valid spec. It is sent into QuickJS as its own text, and can use nothing outside itself. */
export function interpretSpec(spec: WorkflowSpec, input: Json, operations: SpecOperations): Promise<Json> {
  interface Scope {
    operations: SpecOperations;
    outputs: Map<string, Json>;
    item: Json;
  }

  /** With sorted keys. Equality in this format takes `true` for 1 and `false` for 0, which `loosely` does. */
  const textOf = (value: Json, loosely: boolean): string => {
    if (typeof value !== "object" || value === null)
      return JSON.stringify(loosely && typeof value === "boolean" ? Number(value) : value);
    if (Array.isArray(value)) return `[${value.map((item) => textOf(item, loosely)).join(", ")}]`;
    const members = Object.keys(value)
      .sort()
      .map((key) => `${JSON.stringify(key)}: ${textOf(value[key] as Json, loosely)}`);
    return `{${members.join(", ")}}`;
  };

  const read = (source: ValueSource, scope: Scope, id: string): Json => {
    if (source.type === "literal") return source.value;
    if (source.type === "current_item") return scope.item;
    if (source.type === "step_output") return scope.outputs.get(source.step_id) ?? null;
    if (source.key === null) return input;
    if (typeof input !== "object" || input === null || Array.isArray(input))
      throw new Error(`${id} reads "${source.key}" from the workflow's input, which is not an object`);
    if (!Object.hasOwn(input, source.key)) throw new Error(`${id}: the workflow's input has no key "${source.key}"`);
    return input[source.key] as Json;
  };

  const apart = (step: Step, id: string, scope: Scope, item: Json) => (own: SpecOperations) =>
    run(step, id, { operations: own, outputs: new Map(scope.outputs), item });

  const outputOf = async (step: Step, id: string, scope: Scope): Promise<Json> => {
    switch (step.type) {
      case "agent": {
        const { agent: profile, prompt } = step;
        const given = read(step.input, scope, id);
        const message = given === null ? prompt : `${prompt}\n\nInput:\n${textOf(given, false)}`;
        return scope.operations.agent({ executionId: id, profile, prompt, input: given, message });
      }
      case "sequence": {
        let output: Json = null;
        for (const child of step.steps) output = await run(child, id, scope);
        return output;
      }
      case "parallel": {
        const branches = step.branches.map((branch) => apart(branch, id, scope, scope.item));
        return scope.operations.parallel(branches, branches.length);
      }
      case "map": {
        const items = read(step.items, scope, id);
        if (!Array.isArray(items))
          throw new Error(`${id}: its items must be an array, not ${textOf(items, false).slice(0, 80)}`);
        const branches = items.map((item, index) => apart(step.body, `${id}/${index}`, scope, item));
        return scope.operations.parallel(branches, step.max_concurrency);
      }
      case "condition": {
        const holds = textOf(read(step.value, scope, id), true) === textOf(step.equals, true);
        const branch = holds ? step.then : step.otherwise;
        return branch && apart(branch, id, scope, scope.item)(scope.operations);
      }
      case "repeat": {
        const rounds: Json[] = [];
        for (let round = 0; round < step.count; round++)
          rounds.push(await apart(step.body, `${id}/${round}`, scope, round)(scope.operations));
        return rounds;
      }
    }
  };

  const run = async (step: Step, parentId: string, scope: Scope): Promise<Json> => {
    const output = await outputOf(step, `${parentId}/${step.id}`, scope);
    scope.outputs.set(step.id, output);
    return output;
  };

  return run(spec.root, spec.name, { operations, outputs: new Map(), item: null });
}
