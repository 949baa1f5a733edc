import { statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parseSource, type Source } from "../../isolate/source.js";
import { blank, editable, keepScopes } from "../../isolate/transform.js";
import { ID, ID_RULE } from "../../journal/location.js";
import { UserError } from "../../support/errors.js";
import { isObject, type Json } from "../../support/json.js";
import { type Dialect, HOOKS, type ParsedScript, type Surroundings } from "./dialect.js";
import { readMeta } from "./meta.js";
import { type NativeConfig, nativePrelude } from "./native-prelude.js";
import { refuseUnrepeatable } from "./refusals.js";

const GLOBALS = "agent parallel pipeline phase log args budget workflow cwd process console".split(" ");

function parse(source: Source): ParsedScript {
  const program = parseSource(source, "module");
  const { meta, statement } = readMeta(source, program);
  refuseUnrepeatable(source, program, statement);
  const body = editable(source);
  blank(body, statement.start, statement.end);
  keepScopes(body, program, HOOKS);
  return { meta, globals: GLOBALS, body };
}

/** `folders` are searched for a name, below the workspace and before the library. */
function findChild(reference: Json, from: Surroundings, folders: string[]): { file: string } | { text: string } {
  if (isObject(reference) && typeof reference.script === "string") return { text: reference.script };
  const named = isObject(reference) ? reference.scriptPath : reference;
  if (typeof named !== "string") throw new UserError("workflow() takes a name, a path, { scriptPath } or { script }");

  let candidates: string[];
  if (isObject(reference) || /[/\\]|\.m?[jt]s$/.test(named)) {
    const bases = from.file ? [dirname(from.file), from.workspace] : [from.workspace];
    candidates = bases.map((base) => resolve(base, named.replaceAll("\\", "/")));
  } else {
    if (!ID.test(named)) throw new UserError(`"${named}" is not a workflow's name: use ${ID_RULE}`);
    const dirs = [
      ...folders.map((folder) => join(from.workspace, folder)),
      join(from.stateRoot, "workflows", "library"),
    ];
    candidates = dirs.flatMap((dir) => [join(dir, `${named}.js`), join(dir, `${named}.ts`)]);
  }
  const file = candidates.find((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
  if (!file) throw new UserError(`there is no workflow "${named}": looked for ${[...new Set(candidates)].join(", ")}`);
  return { file };
}

export const native: Dialect = {
  name: "native",
  parse,
  prelude({ workspace, tokenBudget }) {
    const config: NativeConfig = { workspace, tokenBudget: Number.isFinite(tokenBudget) ? tokenBudget : null };
    return { code: String(nativePrelude), config };
  },
  findChild: (reference, from) => findChild(reference, from, [".agent-compose/workflows"]),
};
