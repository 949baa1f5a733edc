import type { Step, ValueSource, WorkflowSpec } from "../../guest/dialects/spec/index.js";
import { childrenOf } from "../../guest/dialects/spec/index.js";
import { clip, oneLine } from "../../guest/support/index.js";

const shown = (value: unknown): string => clip(JSON.stringify(value), 60);

function sourceText(source: ValueSource): string {
  if (source.type === "literal") return shown(source.value);
  if (source.type === "step_output") return `the output of ${source.step_id}`;
  if (source.type === "current_item") return "the current item";
  return source.key === null ? "the input" : `the input's ${shown(source.key)}`;
}

function stepText(step: Step): string {
  switch (step.type) {
    case "agent":
      return `agent ${step.agent}, given ${sourceText(step.input)}: ${clip(step.prompt, 100)}`;
    case "map":
      return `map over ${sourceText(step.items)}, ${step.max_concurrency} at once`;
    case "condition":
      return `condition: ${sourceText(step.value)} equals ${shown(step.equals)}`;
    case "repeat":
      return `repeat ${step.count} times`;
    default:
      return step.type;
  }
}

function linesOf(step: Step, role: string, isLast: boolean): string[] {
  const children = childrenOf(step);
  const below = children.flatMap(([[field], child], index) =>
    linesOf(child, step.type === "condition" ? `${field} ` : "", index === children.length - 1),
  );
  const own = `${isLast ? "└─" : "├─"} ${role}${step.id}: ${oneLine(stepText(step))}`;
  return [own, ...below.map((line) => `${isLast ? " " : "│"}  ${line}`)];
}

export function specTree({ name, description, root }: WorkflowSpec): string {
  return [`${name}: ${oneLine(description)}`, ...linesOf(root, "", true)].join("\n");
}
