import type { CallBound, SpecCheck, WorkflowSpec } from "../../guest/dialects/spec/index.js";
import { boundOf, specJsonSchema, validateSpec } from "../../guest/dialects/spec/index.js";
import { EXIT, isObject, messageOf, UserError } from "../../guest/support/index.js";

/** One request to a model, with no history. */
export type Planner = (prompt: string) => Promise<string>;

export interface Plan {
  spec: WorkflowSpec;
  agentCalls: CallBound;
  warnings: string[];
}

const ATTEMPTS = 2;
const MAX_CANDIDATES = 1000;

function promptFor(request: string, profiles: string[]): string {
  return `Design a workflow for the request below. Do not carry it out. Answer with one JSON document, a WorkflowSpec, and nothing else.

- An agent step's "agent" must be one of these profiles: ${profiles.join(", ")}.
- Use "sequence" where a step needs an earlier one's output, and "parallel" where steps are independent.
- Use "map" for a list that is known only when the workflow runs, and give its agent the input {"type": "current_item"}. Its items must be a real array: from the workflow's input, a literal, or the output of a map, parallel or repeat.
- A prompt is plain text with no placeholders. Data reaches an agent only through its "input".
- "step_output" can name only a step that has finished earlier in an enclosing sequence. From outside a map, parallel, repeat or condition, name that step itself and never one inside it.
- Every agent call costs money: use as few steps as do the job, and keep repeat counts small.
- The name and all ids are descriptive and in kebab-case, and no id is used twice.

The document must fit this JSON Schema:
${JSON.stringify(specJsonSchema())}

The request:
${request}`;
}

/** The JSON objects in a text, outermost first. Prose and code fences around them do no harm. */
function* objectsIn(text: string): Generator<unknown> {
  for (const { index: start } of [...text.matchAll(/\{\s*"/g)].slice(0, MAX_CANDIDATES)) {
    const tokens = /"(?:[^"\\]|\\.)*"|[{}]/g;
    tokens.lastIndex = start;
    let depth = 0;
    for (let token = tokens.exec(text); token; token = tokens.exec(text)) {
      depth += Number(token[0] === "{") - Number(token[0] === "}");
      if (depth > 0) continue;
      try {
        yield JSON.parse(text.slice(start, tokens.lastIndex));
      } catch {
        // It only looked like JSON.
      }
      break;
    }
  }
}

/** The first valid spec of a reply. Failing that, it throws what is wrong with the likeliest one. */
function specIn(reply: string, profiles: string[]): SpecCheck & { errors?: undefined } {
  let errors: string[] | undefined;
  for (const document of objectsIn(reply)) {
    if (!isObject(document) || !("root" in document || "name" in document)) continue;
    const checked = validateSpec(document, profiles);
    if (!checked.errors) return checked;
    errors ??= checked.errors.slice(0, 20).map(({ message }) => message);
  }
  throw new Error(errors?.join("\n") ?? 'the reply holds no complete JSON object with a "name" and a "root"');
}

/** Asks for a WorkflowSpec that uses only `allowed`, and once more if the first attempt fails. It runs and saves nothing. */
export async function planWorkflow(request: string, allowed: string[], planner: Planner): Promise<Plan> {
  const profiles = [...new Set(allowed)].sort();
  if (!request.trim()) throw new UserError("the request is blank: say what the workflow should do");
  if (profiles.length === 0) throw new UserError("a plan needs at least one profile: name it with --agent-profile");
  const prompt = promptFor(request.trim(), profiles);
  let problem = "";
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    try {
      const reply = await planner(
        problem ? `${prompt}\n\nAn earlier attempt failed. Avoid these errors:\n${problem}` : prompt,
      );
      const { spec, warnings } = specIn(reply, profiles);
      return { spec, agentCalls: boundOf(spec), warnings: warnings.map(({ message }) => message) };
    } catch (error) {
      if (error instanceof UserError) throw error; // Asking again would change nothing.
      problem = messageOf(error);
    }
  }
  throw new UserError(`no valid plan came of ${ATTEMPTS} attempts. The last failed with:\n${problem}`, EXIT.failed);
}
