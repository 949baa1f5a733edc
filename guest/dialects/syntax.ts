import type { AnyNode, ObjectExpression, Program, Statement } from "acorn";
import { full } from "acorn-walk";

// Questions about a script's syntax tree.

/** The names that a file declares anywhere. They are its own, and say nothing of the globals. */
export function declaredNames(program: Program): Set<string> {
  const names = new Set<string>();
  const bind = (node: AnyNode | null | undefined): void => {
    if (node?.type === "Identifier") names.add(node.name);
    else if (node?.type === "ObjectPattern") node.properties.forEach(bind);
    else if (node?.type === "ArrayPattern") node.elements.forEach(bind);
    else if (node?.type === "Property") bind(node.value);
    else if (node?.type === "RestElement") bind(node.argument);
    else if (node?.type === "AssignmentPattern") bind(node.left);
  };
  full(program, (node) => {
    if ("id" in node) bind(node.id);
    if ("params" in node) node.params.forEach(bind);
    if (node.type === "CatchClause") bind(node.param);
  });
  return names;
}

export function firstStatement(program: Program): AnyNode | undefined {
  return program.body.find((node) => !(node as Statement & { directive?: string }).directive);
}

/** The value in `export const meta = …`, if the file begins with that. */
export function metaNode(program: Program): AnyNode | undefined {
  const statement = firstStatement(program);
  const declaration = statement?.type === "ExportNamedDeclaration" ? statement.declaration : undefined;
  const [declarator, another] =
    declaration?.type === "VariableDeclaration" && declaration.kind === "const" ? declaration.declarations : [];
  const isMeta = declarator?.id.type === "Identifier" && declarator.id.name === "meta" && !another;
  return (isMeta && declarator.init) || undefined;
}

export function keyOf(key: AnyNode): unknown {
  return key.type === "Identifier" ? key.name : key.type === "Literal" && key.value;
}

export function propertyOf({ properties }: ObjectExpression, name: string): AnyNode | undefined {
  const property = properties.findLast((one) => one.type === "Property" && !one.computed && keyOf(one.key) === name);
  return property?.type === "Property" ? property.value : undefined;
}

export function isFunction(node: AnyNode | undefined): boolean {
  return node !== undefined && "params" in node;
}

/** The object in `export default defineTool({…})` and its like. */
export function definitionNode(program: Program, definer: string): ObjectExpression | undefined {
  const call = program.body.find((node) => node.type === "ExportDefaultDeclaration")?.declaration;
  if (call?.type !== "CallExpression" || keyOf(call.callee) !== definer) return undefined;
  return call.arguments.find((argument) => argument.type === "ObjectExpression");
}

export function constantsOf(program: Program): Map<string, AnyNode> {
  const constants = new Map<string, AnyNode>();
  for (const statement of program.body) {
    const node = statement.type === "ExportNamedDeclaration" ? statement.declaration : statement;
    if (node?.type !== "VariableDeclaration" || node.kind !== "const") continue;
    for (const { id, init } of node.declarations) if (id.type === "Identifier" && init) constants.set(id.name, init);
  }
  return constants;
}
