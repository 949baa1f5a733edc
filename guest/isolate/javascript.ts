import type { Source } from "./source.js";

/** Takes the types out of a TypeScript file. */
export async function asJavaScript(source: Source): Promise<Source> {
  return /\.[mc]?ts$/i.test(source.file) ? (await import("./typescript.js")).stripTypes(source) : source;
}
