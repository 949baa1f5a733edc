import { parseSource } from "../isolate/index.js";
import { asJavaScript } from "../isolate/javascript.js";
import type { Source } from "../isolate/source.js";
import { compile } from "../isolate/transform.js";
import type { Script } from "../workflow/script/dialect.js";
import { HOOKS, type ScriptLookup } from "../workflow/script/dialect.js";
import { detectDialect } from "./detect.js";
import { providersNamedIn } from "./named-providers.js";
import { dialectNamed } from "./registry.js";

/** Checks a workflow and makes its code, which registers it with the kernel under `id`. No call of it is made. */
export async function readScript(given: Source, from: ScriptLookup, chosen?: string, id: number = 0): Promise<Script> {
  const source = await asJavaScript(given);
  const { name, program } = chosen === undefined ? detectDialect(source) : { name: chosen };
  const dialect = await dialectNamed(name);
  const { globals, body, ...parsed } = await dialect.parse(source, from, program);
  // The body is a function of its own, inside the one that takes the globals, so that it may declare their names.
  body
    .prepend(`__define(${id}, "${dialect.name}", (${HOOKS}, {${globals}}) => (async function () {`)
    .append("\n})());");
  const providers =
    name !== "spec" && source.text.includes("provider")
      ? providersNamedIn(program ?? parseSource(source, "module"))
      : [];
  return { providers, ...compile(source, body), ...parsed, dialect };
}
