import type { AnyNode, Program } from "acorn";
import { full } from "acorn-walk";
import { type Source, SourceError } from "../isolate/source.js";
import { declaredNames } from "./syntax.js";

const NO_MODULES = "a workflow cannot load modules: it has only its globals";
const UNREPEATABLE = "would differ on a resume, which must repeat the same calls: pass the value in args";

/** Refuses modules, the clock and randomness, in dead code too. It reads the syntax tree, so prompts may name them. */
export function refuseUnrepeatable(source: Source, program: Program, metaStatement: AnyNode): void {
  const declared = declaredNames(program);
  const found: { node: AnyNode; global?: string; reason: string }[] = [];
  full(program, (node) => {
    const refusal = node === metaStatement ? undefined : refusalOf(node);
    if (refusal) found.push({ node, ...refusal });
  });
  // A name that the script declares is its own. If the real one is reached after all, that is refused when it runs.
  const [first] = found
    .filter(({ global }) => !global || !declared.has(global))
    .sort((a, b) => a.node.start - b.node.start);
  if (first) throw SourceError.at(source, first.node, first.reason);
}

export function refusalOf(node: AnyNode): { global?: string; reason: string } | undefined {
  switch (node.type) {
    case "ImportDeclaration":
    case "ImportExpression":
      return { reason: NO_MODULES };
    case "MetaProperty":
      return node.meta.name === "import" ? { reason: NO_MODULES } : undefined;
    case "ExportNamedDeclaration":
    case "ExportDefaultDeclaration":
    case "ExportAllDeclaration":
      return { reason: "a workflow exports only meta: give its result with a top-level return" };
    case "CallExpression":
    case "NewExpression": {
      const name = nameOf(node.callee);
      if (name === "require") return { global: name, reason: NO_MODULES };
      const readsClock = name === "Date" && (node.type === "CallExpression" || node.arguments.length === 0);
      if (!readsClock && name !== "Date.now" && name !== "Math.random") return undefined;
      return {
        global: name?.split(".")[0],
        reason: `${node.type === "NewExpression" ? "new " : ""}${name}() ${UNREPEATABLE}`,
      };
    }
    default:
      return undefined;
  }
}

function nameOf(node: AnyNode): string | undefined {
  if (node.type === "Identifier") return node.name;
  if (node.type !== "MemberExpression" || node.object.type !== "Identifier") return undefined;
  const { property, computed } = node;
  const member = computed
    ? property.type === "Literal" && property.value
    : property.type === "Identifier" && property.name;
  return `${node.object.name}.${member}`;
}
