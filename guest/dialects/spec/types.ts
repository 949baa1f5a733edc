import type { Json } from "../../support/json.js";

// A WorkflowSpec with its defaults filled in.

export type ValueSource =
  | { type: "literal"; value: Json }
  | { type: "workflow_input"; key: string | null }
  | { type: "step_output"; step_id: string }
  | { type: "current_item" };

export type Step = { id: string } & (
  | { type: "agent"; agent: string; prompt: string; input: ValueSource }
  | { type: "sequence"; steps: Step[] }
  | { type: "parallel"; branches: Step[] }
  | { type: "map"; items: ValueSource; body: Step; max_concurrency: number }
  | { type: "condition"; value: ValueSource; equals: Json; then: Step; otherwise: Step | null }
  | { type: "repeat"; count: number; body: Step }
);

export type WorkflowSpec = { version: 1; name: string; description: string; root: Step };

export type Path = (string | number)[];

/** The steps directly below one, each with the way to it. */
export function childrenOf(step: Step): [path: Path, child: Step][] {
  switch (step.type) {
    case "agent":
      return [];
    case "sequence":
      return step.steps.map((child, index) => [["steps", index], child]);
    case "parallel":
      return step.branches.map((child, index) => [["branches", index], child]);
    case "condition":
      return (["then", "otherwise"] as const).flatMap((key) => (step[key] ? [[[key], step[key]]] : []));
    default:
      return [[["body"], step.body]];
  }
}

/** The value that a step reads, if it reads one, and the field that holds it. */
export function sourceOf(step: Step): [field: string, source: ValueSource] | undefined {
  if (step.type === "agent") return ["input", step.input];
  if (step.type === "map") return ["items", step.items];
  return step.type === "condition" ? ["value", step.value] : undefined;
}
