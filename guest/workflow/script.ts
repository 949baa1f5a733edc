import { asJavaScript, type Source } from "../isolate/source.js";
import { type Compiled, compile } from "../isolate/transform.js";
import type { Meta } from "../journal/events.js";
import type { Json } from "../support/json.js";
import { type Dialect, HOOKS } from "./dialects/dialect.js";
import { dialectOf } from "./dialects/index.js";

export interface Script extends Compiled {
  meta: Meta;
  dialect: Dialect;
  children: Json[];
}

/** Checks a workflow and makes its code, which registers it with the kernel under `id`. Nothing of it runs. */
export async function readScript(given: Source, chosenDialect?: string, id: number = 0): Promise<Script> {
  const source = await asJavaScript(given);
  const dialect = dialectOf(source, chosenDialect);
  const { meta, globals, body, children } = dialect.parse(source);
  // The body is a function of its own, inside the one that takes the globals, so that it may declare their names.
  body
    .prepend(`__define(${id}, "${dialect.name}", (${HOOKS}, {${globals}}) => (async function () {`)
    .append("\n})());");
  return { ...compile(source, body), meta, dialect, children };
}
