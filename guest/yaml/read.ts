import { type Document, LineCounter, parseDocument, visit, type YAMLError } from "yaml";
import { wouldBeRounded } from "../support/json.js";
import { readText } from "../support/text.js";

export interface YamlFile {
  text: string;
  document: Document;
  lines: LineCounter;
  /** Its syntax errors, in words that name the cause. */
  mistakes: { offset: number; message: string; code?: string }[];
}

/** Counted by what the aliases expand to, so that a few lines cannot grow into gigabytes. */
export const MAX_ALIAS_COUNT = 10_000;

/** What people paste or type, and what makes the parser report something else. */
const PASTED: [RegExp, string][] = [
  [
    /(?<=^[ -]*(?:\{.*)?\bcron: +)[*@]/m,
    'YAML gives * and @ a meaning of their own, so quote this, as in cron: "*/5 * * * *"',
  ],
  [/^```/m, "this is a Markdown code fence, and no part of the YAML: remove it"],
  [/(?<=^ *(?:-|[\w-]+:)? *)\u00a0/m, "this is a no-break space: type an ordinary one"],
];

/** Reads a YAML file that a user wrote. `what` names it in the error. */
export function readYaml(file: string, what: string, maxBytes?: number): YamlFile {
  // YAML takes a lone CR for a line break, and the parser does not.
  const text = readText(file, what, maxBytes).replace(/\r(?!\n)/g, "\n");
  const lines = new LineCounter();
  const document = parseDocument(text, { merge: true, lineCounter: lines, prettyErrors: false });
  // An id keeps its digits, as text.
  visit(document, {
    Scalar(_key, node) {
      if (typeof node.value === "number" && wouldBeRounded(node.source ?? "")) node.value = node.source;
    },
  });
  const pasted = document.errors.length > 0 ? PASTED.find(([pattern]) => pattern.test(text)) : undefined;
  const mistakes = pasted
    ? [{ offset: text.search(pasted[0]), message: pasted[1] }]
    : document.errors.map((error) => ({ offset: error.pos[0], message: inWords(error, text), code: error.code }));
  return { text, document, lines, mistakes };
}

function inWords({ code, pos, message }: YAMLError, text: string): string {
  const line = text.slice(text.lastIndexOf("\n", pos[0] - 1) + 1);
  if (code !== "DUPLICATE_KEY" && /^(.*\n)?[ -]*\t/.test(line))
    return "a tab indents this line or the next, and YAML takes only spaces";
  if (code === "DUPLICATE_KEY") return `the key "${/^[^:\n]*/.exec(text.slice(pos[0]))}" is repeated`;
  if (code === "RESOURCE_EXHAUSTION") return "it is nested too deeply";
  return code === "MULTIPLE_DOCS" ? "the file holds more than one YAML document" : message;
}
