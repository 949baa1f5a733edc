import type { AnyNode, CallExpression, ObjectExpression, Program } from "acorn";
import { fullAncestor } from "acorn-walk";
import { type Source, SourceError } from "../../isolate/source.js";
import { schemaCheck } from "../../providers/schema/check.js";
import { messageOf } from "../../support/errors.js";
import { codeOf } from "../../support/index.js";
import type { Json } from "../../support/json.js";
import { literalIfAny } from "../meta.js";
import { refusalOf } from "../refusals.js";
import { declaredNames, isFunction, keyOf, propertyOf } from "../syntax.js";
import { type Library, type ResourceType, resourceNamed } from "./discovery.js";
import { OdwError } from "./errors.js";
import { checkLiteral, checkStages } from "./literals.js";
import { type Project, settingsOf } from "./project.js";
import { providerOf } from "./routing.js";

const FORBIDDEN =
  "require fetch shell read write Function process fs child_process globalThis global window self".split(" ");
const TAKES_A_LITERAL = ["agent", "workflow", "tool", "loop"];

export interface Checked {
  /** The child workflows that it names. */
  children: string[];
  warnings: string[];
}

/** Of a literal, or a sum of them. */
function textOf(node: AnyNode): string {
  if (node.type === "BinaryExpression" && node.operator === "+") return textOf(node.left) + textOf(node.right);
  return node.type === "Literal" ? String(node.value) : "?";
}

/** Refuses what reaches outside the sandbox. `allowed` are the import and export statements that may stand. */
export function refuseEscapes(source: Source, program: Program, allowed: AnyNode[]): void {
  const declared = declaredNames(program);
  fullAncestor(program, (node) => {
    const refuse = (reason: string): never => {
      throw SourceError.at(source, node, reason);
    };
    if (allowed.includes(node)) return;
    if (/^Import(Declaration|Expression)/.test(node.type))
      refuse("a workflow cannot load modules: it has only its globals");
    if (/^Export.*Declaration/.test(node.type)) refuse("a workflow exports only meta and one default value");
    if (node.type === "Identifier" && FORBIDDEN.includes(node.name) && !declared.has(node.name))
      refuse(`${node.name} is not available in a workflow: use a tool or an agent`);
    if (node.type === "Identifier" && node.name === "ctx" && !declared.has("ctx"))
      refuse("there is no ctx here: a loop's round and a pipeline's stage are given one");
    const member = node.type === "MemberExpression" && (node.computed ? textOf(node.property) : keyOf(node.property));
    if (member === "constructor" || member === "__proto__") refuse(`.${member} is not allowed in a workflow`);
  });
}

/** Checks the calls of a workflow. Without `known`, the names in them are not looked up. */
export function checkCalls(source: Source, program: Program, known?: { project: Project; library: Library }): Checked {
  const declared = declaredNames(program);
  const checked: Checked = { children: [], warnings: [] };
  const labels = new Set<Json | undefined>();
  /** The `run` functions of loops. */
  const rounds = new Set<AnyNode>();
  const refuse = (node: AnyNode, reason: string): never => {
    throw SourceError.at(source, node, reason);
  };
  const literal = (object: ObjectExpression, key: string): Json | undefined =>
    literalIfAny(source, propertyOf(object, key));

  /** `input` is checked against what the name stands for, if it is written out. */
  const lookUp = (type: ResourceType, object: ObjectExpression, key: string, input: Json | undefined): void => {
    const name = literal(object, key);
    if (typeof name !== "string") {
      if (type !== "workflow") refuse(object, `${key} must be written out as text`);
      return;
    }
    if (type === "workflow") checked.children.push(name);
    try {
      const { inputSchema } = known ? resourceNamed(known.library[type], name) : {};
      const problem = inputSchema && input !== undefined && schemaCheck(inputSchema)(input);
      if (problem) throw new Error(`the input does not fit "${name}": ${problem}`);
    } catch (error) {
      if (["SECURITY_POLICY_VIOLATION", "SHARED_AGENT_INVALID_DEFINITION"].includes(codeOf(error) ?? "")) throw error;
      refuse(object, messageOf(error));
    }
  };

  const checkLoop = (object: ObjectExpression): void => {
    const label = literal(object, "label");
    if (label && labels.has(label)) refuse(object, `another loop has the label "${label}"`);
    labels.add(label);
    const options = propertyOf(object, "options");
    checkLiteral(source, options, "a loop's options");
    const run = propertyOf(object, "run");
    if (run && "params" in run) rounds.add(run);
    const most = known ? settingsOf(known.project).maxLoopRounds : Infinity;
    if (options?.type === "ObjectExpression" && Number(literal(options, "maxRounds")) > most)
      refuse(options, `maxRounds can be at most ${most}, which is workflow.maxLoopRounds`);
  };

  const checkCall = (call: CallExpression, ancestors: AnyNode[]): void => {
    const {
      callee,
      arguments: [first, second],
    } = call;
    const isGlobal = callee.type === "Identifier" && !declared.has(callee.name);
    const viaContext = callee.type === "MemberExpression" && keyOf(callee.object) === "ctx";
    const name = String(isGlobal ? keyOf(callee) : viaContext && keyOf(callee.property));
    if (isGlobal && name === "parallel" && second) refuse(second, "parallel() takes one argument");
    if (isGlobal && name === "pipeline") {
      if (!second || call.arguments.length > 3)
        refuse(call, "pipeline() takes the items, the stages, and perhaps options");
      checkStages(source, second);
      checkLiteral(source, call.arguments[2], "a pipeline's options");
    }
    if (viaContext && ["break", "parallel"].includes(name)) refuse(call, `there is no ctx.${name}()`);
    if (!TAKES_A_LITERAL.includes(name)) return;
    if (first?.type !== "ObjectExpression") {
      if (isGlobal)
        refuse(first ?? call, `${name}() must be given an object that is written out, as in ${name}({ … })`);
      return;
    }
    const nested = ancestors.some((up, at) => isFunction(up) && ancestors[at - 1]?.type !== "ExportDefaultDeclaration");
    if (isGlobal && nested && (name === "tool" || name === "loop"))
      refuse(call, `${name}() may stand only at the top level, or directly in the default-exported function`);

    if (name !== "agent" || !propertyOf(first, "definition"))
      checkLiteral(source, first, `${name as "agent" | "workflow" | "tool" | "loop"}()`);
    if (name === "loop") checkLoop(first);
    if (name === "tool") lookUp("tool", first, "definition", literal(first, "args"));
    if (name === "workflow")
      lookUp("workflow", first, "name", propertyOf(first, "args") ? literal(first, "args") : undefined);
    if (name !== "agent") return;
    if (propertyOf(first, "definition")) {
      lookUp("agent", first, "definition", literalIfAny(source, first));
      return;
    }
    const provider = literal(first, "provider");
    try {
      if (known && typeof provider === "string") providerOf(known.project, provider);
    } catch (error) {
      const { message } = SourceError.at(source, propertyOf(first, "provider") ?? first, messageOf(error));
      throw new OdwError("PROVIDER_REFERENCE_NOT_FOUND", message);
    }
  };

  fullAncestor(program, (node, _state, ancestors) => {
    const parent = ancestors.at(-2);
    if (node.type === "CallExpression") checkCall(node, ancestors);
    if (
      node.type === "Identifier" &&
      node.name === "tool" &&
      !declared.has("tool") &&
      !(parent?.type === "CallExpression" && parent.callee === node)
    )
      refuse(node, "tool may only be called, and not passed on or given another name");
    const { global } = refusalOf(node) ?? {};
    if ((global === "Date" || global === "Math") && !declared.has(global) && checked.warnings.length === 0)
      checked.warnings.push(
        SourceError.at(
          source,
          node,
          "the clock and Math.random() are recorded, and a resume gets the same values again",
        ).message,
      );
  });
  // Only now are all loops known, since a call is seen after what is inside it.
  fullAncestor(program, (node, _state, ancestors) => {
    const around = ancestors.findLast((up) => up !== node && isFunction(up));
    const isInRound = around !== undefined && rounds.has(around);
    if (isInRound && node.type === "ReturnStatement") checkLiteral(source, node.argument, "a round's result");
    if (node.type === "ArrowFunctionExpression" && rounds.has(node))
      checkLiteral(source, node.body, "a round's result");
    if (
      node.type === "CallExpression" &&
      source.text.slice(node.callee.start, node.callee.end) === "ctx.tool" &&
      !isInRound &&
      ancestors.some((up) => rounds.has(up))
    )
      refuse(node, "ctx.tool() may stand only directly in a loop's round");
  });
  return checked;
}
