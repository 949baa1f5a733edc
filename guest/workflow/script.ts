import type { Source } from "../isolate/source.js";
import { type Compiled, compile } from "../isolate/transform.js";
import type { Meta } from "../journal/events.js";
import { type Dialect, HOOKS } from "./dialects/dialect.js";
import { dialectOf } from "./dialects/index.js";

export interface Script extends Compiled {
  meta: Meta;
  dialect: Dialect;
}

/** Checks a workflow and makes its code, which registers it with the kernel under `id`. Nothing of it runs. */
export async function readScript(source: Source, chosenDialect?: string, id: number = 0): Promise<Script> {
  const dialect = dialectOf(source, chosenDialect);
  const { meta, globals, body } = dialect.parse(source);
  // The body is a function of its own, inside the one that takes the globals, so that it may declare their names.
  body
    .prepend(`__define(${id}, "${dialect.name}", (${HOOKS}, {${globals}}) => (async function () {`)
    .append("\n})());");
  return { ...compile(source.file, body), meta, dialect };
}
