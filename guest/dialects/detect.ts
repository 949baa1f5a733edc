import { type AnyNode, getLineInfo, type Program } from "acorn";
import { ancestor } from "acorn-walk";
import { asJavaScript } from "../isolate/javascript.js";
import { parseSource, type Source, SourceError } from "../isolate/source.js";
import { readText } from "../support/text.js";
import { constantsOf, declaredNames, isFunction, keyOf, metaNode, propertyOf } from "./syntax.js";

interface Sign {
  node: AnyNode;
  what: string;
}

interface Signs {
  /** Each is invalid in the other dialect. */
  native: Sign[];
  odw: Sign[];
  returnsValue: boolean;
  hintsAtOdw: boolean;
  callsWorkflow: boolean;
}

const ODW_HINTS = ["loop", "tool", "runId", "artifactsDir", "signal"];

/** Tells a file's dialect, by the rules in `docs/dialects.md`. */
export function detectDialect(source: Source): { name: string; program?: Program } {
  if (/(^|\/)\.claude\/workflows\//.test(source.file)) return { name: "claude" };
  // No script begins with a brace and a quote, so JSON with a mistake in it is still told as JSON.
  if (/^\s*\{\s*["}]/.test(source.text) || /\.json$/i.test(source.file)) return { name: "spec" };

  const program = parseSource(source, "module");
  const meta = metaNode(program);
  const signs = signsOf(program, meta);
  if (!meta) return { name: signs.callsWorkflow ? "cwf" : "native", program };
  const [native, odw] = [signs.native, signs.odw].map((all) => all.sort((a, b) => a.node.start - b.node.start)[0]);
  if (native && odw) {
    const line = ({ node }: Sign): number => getLineInfo(source.text, node.start).line;
    throw SourceError.at(
      source,
      Math.max(native.node.start, odw.node.start),
      `this file mixes two dialects: line ${line(native)} is native (${native.what}), ` +
        `and line ${line(odw)} is Open Dynamic Workflow (${odw.what})`,
    );
  }
  return { name: odw || (!native && !signs.returnsValue && signs.hintsAtOdw) ? "odw" : "native", program };
}

function signsOf(program: Program, meta: AnyNode | undefined): Signs {
  const signs: Signs = { native: [], odw: [], returnsValue: false, hintsAtOdw: false, callsWorkflow: false };
  const declared = declaredNames(program);
  const constants = constantsOf(program);
  const native = (node: AnyNode, what: string): void => void signs.native.push({ node, what });
  const odw = (node: AnyNode, what: string): void => void signs.odw.push({ node, what });

  ancestor(program, {
    ExportDefaultDeclaration: (node) => odw(node, "export default"),
    ReturnStatement(node, _state, ancestors) {
      signs.returnsValue ||= Boolean(node.argument) && !ancestors.some((up) => isFunction(up));
    },
    Identifier(node) {
      if (declared.has(node.name)) return;
      if (node.name === "context") odw(node, "context");
      if (node.name === "budget" || node.name === "process") native(node, node.name);
      signs.hintsAtOdw ||= ODW_HINTS.includes(node.name);
    },
    CallExpression(node) {
      const name = node.callee.type === "Identifier" && !declared.has(node.callee.name) ? node.callee.name : "";
      const [first, second] = node.arguments;
      const object = first?.type === "ObjectExpression" ? first : undefined;
      signs.hintsAtOdw ||=
        node.callee.type === "MemberExpression" && keyOf(node.callee.property) === "agent" && object !== undefined;
      signs.callsWorkflow ||= name === "workflow";
      if ((name === "agent" || name === "workflow") && !object) native(node, `${name}() is given no object`);
      if ((name === "agent" || name === "parallel") && object) odw(node, `${name}() is given an object`);
      if (name === "workflow" && object) {
        if (propertyOf(object, "name")) odw(node, "workflow({ name })");
        for (const key of ["script", "scriptPath"]) if (propertyOf(object, key)) native(node, `workflow({ ${key} })`);
      }
      if (name === "pipeline" && (constants.get(String(second && keyOf(second))) ?? second)?.type === "ArrayExpression")
        odw(node, "pipeline() is given a list of stages");
      if (name === "pipeline" && isFunction(second)) native(node, "pipeline() is given a function");
    },
  });

  if (meta?.type !== "ObjectExpression") return signs;
  const whenToUse = propertyOf(meta, "whenToUse");
  if (whenToUse) native(whenToUse, "meta.whenToUse");
  const phases = propertyOf(meta, "phases");
  for (const phase of phases?.type === "ArrayExpression" ? phases.elements : []) {
    if (phase?.type === "ObjectExpression") native(phase, "an object in meta.phases");
    else signs.hintsAtOdw = true;
  }
  signs.hintsAtOdw ||= ["version", "tags", "inputSchema"].some((key) => propertyOf(meta, key));
  return signs;
}

/** Gives nothing for a file that cannot be read or parsed. Whoever reads it next says why. */
export async function dialectOfFile(file: string): Promise<string | undefined> {
  try {
    return await dialectOfSource({ file, text: readText(file, "the workflow file") });
  } catch {
    return undefined;
  }
}

export async function dialectOfSource({ file, text }: Source): Promise<string | undefined> {
  try {
    return detectDialect(await asJavaScript({ file, text })).name;
  } catch {
    // Only so that its mistake gets that format's exit code.
    return /^export const meta\b.*^export default\b/ms.test(text) ? "odw" : undefined;
  }
}
