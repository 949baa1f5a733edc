import { isTooDeep, type Json, MAX_JSON_DEPTH } from "../../support/json.js";
import { didYouMean } from "../../support/suggest.js";
import { specSchema } from "./schema.js";
import { childrenOf, type Path, type Step, sourceOf, type WorkflowSpec } from "./types.js";

export const MAX_STEPS = 100;

export interface SpecProblem {
  path: Path;
  /** It begins with the path, as in `root.steps[1].agent: …`. */
  message: string;
}

export type SpecCheck =
  { spec: WorkflowSpec; warnings: SpecProblem[]; errors?: undefined } | { spec?: undefined; errors: SpecProblem[] };

function problem(path: Path, reason: string): SpecProblem {
  const place = path.map((part) => (typeof part === "number" ? `[${part}]` : `.${part}`)).join("");
  return { path, message: `${place.slice(1) || "the spec"}: ${reason}` };
}

/** Checks a parsed document. Without `profiles`, its agents are not checked. */
export function validateSpec(document: unknown, profiles?: readonly string[]): SpecCheck {
  if (isTooDeep(document as Json))
    return { errors: [problem([], `is nested more than ${MAX_JSON_DEPTH} levels deep`)] };
  const { data: spec, error } = specSchema.safeParse(document);
  if (error) return { errors: error.issues.map(({ path, message }) => problem(path as Path, message)) };

  const all = (step: Step): Step[] => [step, ...childrenOf(step).flatMap(([, child]) => all(child))];
  const ids = all(spec.root).map(({ id }) => id);
  if (ids.length > MAX_STEPS)
    return { errors: [problem(["root"], `has ${ids.length} steps; at most ${MAX_STEPS} are allowed`)] };

  const errors: SpecProblem[] = [];
  const warnings: SpecProblem[] = [];
  const seen = new Set<string>();
  /** `visible` gets the step's id, and for a sequence those of its children too. */
  const visit = (step: Step, path: Path, visible: Set<string>, inLoop: boolean): void => {
    if (seen.has(step.id)) errors.push(problem([...path, "id"], `another step has the id "${step.id}"`));
    seen.add(step.id);
    if (step.type === "agent" && profiles && !profiles.includes(step.agent)) {
      const allowed = `(allowed: ${profiles.join(", ") || "none"}).${didYouMean(step.agent, profiles)}`;
      errors.push(problem([...path, "agent"], `the profile "${step.agent}" is not allowed ${allowed}`));
    }
    const [field = "", source] = sourceOf(step) ?? [];
    if (source?.type === "step_output" && !visible.has(source.step_id)) {
      const reason = ids.includes(source.step_id)
        ? `"${source.step_id}" is not visible here: a step sees only those that have finished before it, outside other branches, maps and repeats (visible: ${[...visible].join(", ") || "none"})`
        : `there is no step "${source.step_id}".${didYouMean(source.step_id, ids)}`;
      errors.push(problem([...path, field, "step_id"], reason));
    }
    if (source?.type === "current_item" && !inLoop)
      warnings.push(problem([...path, field], "current_item is null here, outside any map or repeat"));
    for (const [way, child] of childrenOf(step)) {
      const loops = step.type === "map" || step.type === "repeat";
      visit(child, [...path, ...way], step.type === "sequence" ? visible : new Set(visible), inLoop || loops);
    }
    visible.add(step.id);
  };
  visit(spec.root, ["root"], new Set(), false);
  return errors.length > 0 ? { errors } : { spec, warnings };
}
