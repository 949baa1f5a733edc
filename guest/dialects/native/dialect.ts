import { dirname, isAbsolute, join, resolve } from "node:path";
import type { Program } from "acorn";
import { simple } from "acorn-walk";
import { parseSource, type Source } from "../../isolate/source.js";
import { blank, editable, keepScopes } from "../../isolate/transform.js";
import { ID, ID_RULE } from "../../journal/location.js";
import { loadValue } from "../../journal/values.js";
import { builtInPart, orBuiltIn } from "../../reviews/built-in.js";
import { isReview } from "../../reviews/review.js";
import { isBuiltIn } from "../../support/bundle.js";
import { UserError } from "../../support/errors.js";
import { isFile } from "../../support/files.js";
import { isObject, type Json } from "../../support/json.js";
import { MAX_AGENT_CALLS } from "../../workflow/options.js";
import {
  type Dialect,
  type EndedRun,
  type Found,
  HOOKS,
  type ParsedScript,
  type ScriptLookup,
} from "../../workflow/script/dialect.js";
import { makeLoop } from "../loop-prelude.js";
import { literalIfAny, readMeta } from "../meta.js";
import { refuseUnrepeatable } from "../refusals.js";
import { makeTool } from "../tool-prelude.js";
import { TOOL_FOLDERS } from "../tools/definitions.js";
import { type NativeConfig, nativePrelude } from "./prelude.js";
import { makeWorktrees } from "./worktrees.js";

const GLOBALS =
  "agent parallel pipeline loop tool shell approve phase log args budget workflow cwd process console workspace worktree merge publish comment review state".split(
    " ",
  );

/** Reviewers wait for a model rather than for a core. */
const REVIEW_CONCURRENCY = 16;

function parse(source: Source, from: ScriptLookup, program: Program = parseSource(source, "module")): ParsedScript {
  const { meta, statement } = readMeta(source, program);
  refuseUnrepeatable(source, program, statement);
  const body = editable(source);
  blank(body, statement.start, statement.end);
  keepScopes(body, program, HOOKS);
  // The limit on calls is for scripts that run away. A built-in one makes as many as the repository needs.
  const { concurrency = REVIEW_CONCURRENCY, maxAgentCalls = MAX_AGENT_CALLS } = from.options;
  const options = isBuiltIn(source.file) ? { ...from.options, concurrency, maxAgentCalls } : undefined;
  return { meta, globals: GLOBALS, body, children: childrenOf(source, program), options, writeReports };
}

/** A review is the one result that leaves files. */
async function writeReports(ended: EndedRun): Promise<string | undefined> {
  const result = ended.last.result && loadValue(ended.runDir, ended.last.result);
  return isReview(result) ? (await import("../../reviews/files.js")).leaveReview(ended) : undefined;
}

function childrenOf(source: Source, program: Program): Json[] {
  const children: Json[] = [];
  simple(program, {
    CallExpression({ callee, arguments: [first] }) {
      if (callee.type !== "Identifier" || callee.name !== "workflow" || !first) return;
      const child = literalIfAny(source, first);
      if (child !== undefined) children.push(child);
    },
  });
  return children;
}

/** `folders` are searched for a name, below each root and before the library. */
function findChild(reference: Json, from: ScriptLookup, folders: string[]): Found {
  if (isObject(reference) && typeof reference.script === "string") return { text: reference.script };
  const named = isObject(reference) ? reference.scriptPath : reference;
  if (typeof named !== "string") throw new UserError("workflow() takes a name, a path, { scriptPath } or { script }");

  const part = builtInPart(named);
  if (part) return { file: part };
  let candidates: string[];
  if (isObject(reference) || /[/\\]|\.m?[jt]s$/.test(named)) {
    const bases = from.file ? [dirname(from.file), ...from.roots] : from.roots;
    candidates = bases.map((base) => resolve(base, named.replaceAll("\\", "/")));
  } else {
    if (!ID.test(named)) throw new UserError(`"${named}" is not a workflow's name: use ${ID_RULE}`);
    const dirs = from.roots.flatMap((root) => folders.map((folder) => join(root, folder)));
    if (from.stateRoot) dirs.push(join(from.stateRoot, "workflows", "library"));
    candidates = dirs.flatMap((dir) => [join(dir, `${named}.js`), join(dir, `${named}.ts`)]);
  }
  const file = [...candidates, orBuiltIn(named)].find((path) => isAbsolute(path) && isFile(path));
  if (!file) throw new UserError(`there is no workflow "${named}": looked for ${[...new Set(candidates)].join(", ")}`);
  return { file };
}

function variant(
  name: string,
  workflowFolders: string[],
  traits: Pick<NativeConfig, "lenient" | "roleFolder">,
): Dialect {
  return {
    name,
    folders: [...workflowFolders, ...TOOL_FOLDERS, ...(traits.roleFolder ? [traits.roleFolder] : [])],
    parse,
    prelude({ header: { workspace, code }, options: { tokenBudget } }) {
      const config: NativeConfig = {
        ...traits,
        workspace,
        commit: code?.commit ?? null,
        tokenBudget: Number.isFinite(tokenBudget) ? tokenBudget : null,
      };
      const parts = `(${makeLoop})(kernel), (${makeTool})(kernel), ${makeWorktrees}`;
      return { code: `(kernel, config) => (${nativePrelude})(kernel, config, ${parts})`, config };
    },
    findChild: (reference, from) => findChild(reference, from, workflowFolders),
  };
}

export const native = variant("native", [".agent-compose/workflows"], { lenient: false, roleFolder: null });

/** Scripts written for Claude Code's workflows. */
export const claude: Dialect = {
  ...variant("claude", [".claude/workflows", ".agent-compose/workflows"], {
    lenient: true,
    roleFolder: ".claude/agents",
  }),
  budgetOf: "output",
};
