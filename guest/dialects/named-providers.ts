import type { AnyNode, Program } from "acorn";
import { full } from "acorn-walk";
import { asJavaScript, parseSource, type Source } from "../isolate/index.js";
import { providerNamed } from "../providers/index.js";
import { constantsOf, keyOf, propertyOf } from "./syntax.js";

/** The providers that a script names in so many words, and `undefined` if it also has a call that names none. */
export function providersNamedIn(program: Program): (string | undefined)[] {
  const named = new Set<string | undefined>();
  const lists: string[][] = [];
  let [isComputed, usesRuns] = [false, false];
  const constants = constantsOf(program);
  const textOf = (node: AnyNode | null | undefined): string | undefined => {
    const value = node?.type === "Identifier" ? constants.get(node.name) : node;
    return value?.type === "Literal" && typeof value.value === "string" ? value.value : undefined;
  };
  const namesNone = (node: AnyNode): boolean =>
    node.type === "ObjectExpression" &&
    !propertyOf(node, "provider") &&
    node.properties.every(({ type }) => type === "Property");
  full(program, (node) => {
    if (node.type === "ObjectExpression" && propertyOf(node, "provider")) {
      const name = textOf(propertyOf(node, "provider"));
      if (name) named.add(name);
      else isComputed = true;
    } else if (node.type === "ArrayExpression") {
      lists.push(node.elements.map((element) => textOf(element) ?? ""));
    } else if (node.type === "CallExpression" && keyOf(node.callee) === "agent") {
      const [prompt, options] = node.arguments;
      usesRuns ||= options ? namesNone(options) : /Literal$/.test(prompt?.type ?? "");
    }
  });
  // As in ["codex", "claude"].map((provider) => agent(prompt, { provider })).
  if (isComputed)
    for (const list of lists) if (list.every((name) => providerNamed(name))) for (const name of list) named.add(name);
  return named.size > 0 && usesRuns ? [...named, undefined] : [...named];
}

/** For a file's text. One that is no script names none. */
export async function providersNamedInFile(given: Source): Promise<(string | undefined)[]> {
  if (!/\.[mc]?[jt]s$/i.test(given.file) || !given.text.includes("provider")) return [];
  try {
    return providersNamedIn(parseSource(await asJavaScript(given), "module"));
  } catch {
    return []; // Whoever runs it says what is wrong with it.
  }
}
