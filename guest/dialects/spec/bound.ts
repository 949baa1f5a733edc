import { isObject, type Json } from "../../support/json.js";
import { childrenOf, type Step, type ValueSource, type WorkflowSpec } from "./types.js";

export type CallBound = {
  /** The most agent calls that a run can make, or null if that depends on a list that is not known yet. */
  most: number | null;
  /** The same as a sum, in which `n(id)` is the most items that a map gets: `1 + 2 × n(each)`. */
  formula: string;
};

/** A sum of terms: each key is a product of unknown lengths, and its value is the factor. */
type Sum = Map<string, number>;
type Length = number | string;

/** `input` is the workflow's input, if it is known. */
export function boundOf(spec: WorkflowSpec, input?: Json): CallBound {
  const outputLengths = new Map<string, Length | undefined>();
  const lengthOf = (source: ValueSource): Length | undefined => {
    if (source.type === "step_output") return outputLengths.get(source.step_id);
    if (source.type === "current_item") return undefined;
    const keyed = (key: string): Json | undefined => (isObject(input) ? input[key] : undefined);
    const value = source.type === "literal" ? source.value : source.key === null ? input : keyed(source.key);
    return Array.isArray(value) ? value.length : undefined;
  };

  const callsOf = (step: Step): Sum => {
    if (step.type === "agent") return new Map([["", 1]]);
    const times =
      step.type === "map" ? (lengthOf(step.items) ?? `n(${step.id})`) : step.type === "repeat" ? step.count : 1;
    const sum: Sum = new Map();
    for (const [, child] of childrenOf(step)) {
      for (const [unknowns, factor] of callsOf(child)) {
        const term = typeof times === "string" ? `${times}${unknowns && ` × ${unknowns}`}` : unknowns;
        const [before, more] = [sum.get(term) ?? 0, factor * (typeof times === "number" ? times : 1)];
        sum.set(term, step.type === "condition" ? Math.max(before, more) : before + more);
      }
    }
    if (step.type === "sequence") outputLengths.set(step.id, outputLengths.get(step.steps.at(-1)?.id ?? ""));
    else if (step.type !== "condition")
      outputLengths.set(step.id, step.type === "parallel" ? step.branches.length : times);
    return sum;
  };

  const terms = [...callsOf(spec.root)].filter(([, factor]) => factor > 0).sort(([a], [b]) => a.length - b.length);
  const said = terms.map(([term, factor]) => (!term ? `${factor}` : factor === 1 ? term : `${factor} × ${term}`));
  return { most: terms.some(([term]) => term) ? null : (terms[0]?.[1] ?? 0), formula: said.join(" + ") || "0" };
}

export function boundText({ most, formula }: CallBound): string {
  const calls = `At most ${formula} agent call${most === 1 ? "" : "s"}`;
  return most === null ? `${calls}, where n(id) is the number of items of that map.` : `${calls}.`;
}
