// Node's module hooks for a tool's process: TypeScript, and `defineTool` from a package that need not be installed.
import type { LoadHook, ResolveHook } from "node:module";
import { fileURLToPath } from "node:url";
import { asJavaScript } from "../../isolate/javascript.js";
import { parseSource } from "../../isolate/source.js";
import { readText } from "../../support/text.js";

const DEFINE_TOOL = "data:text/javascript,export const defineTool = (definition) => definition";

export const resolve: ResolveHook = async (specifier, context, next) => {
  if (specifier === "@travisliu/open-dynamic-workflow") return { url: DEFINE_TOOL, shortCircuit: true };
  try {
    return await next(specifier, context);
  } catch (error) {
    if (!specifier.startsWith(".")) throw error;
    // TypeScript names a module by its output, or with no ending.
    return Promise.resolve(next(`${specifier.replace(/\.js$/, "")}.ts`, context)).catch(() => Promise.reject(error));
  }
};

export const load: LoadHook = async (url, context, next) => {
  if (!/^file:.*\.(m?ts|js)$/.test(url) || url.includes("/node_modules/")) return next(url, context);
  const file = fileURLToPath(url);
  const source = await asJavaScript({ file, text: readText(file, "the module") });
  // A tool is an ES module whatever its project's package.json says, but what it imports may be CommonJS.
  const isModule =
    file.endsWith("ts") || parseSource(source, "module").body.some(({ type }) => /^(Import|Export)/.test(type));
  return isModule ? { format: "module", source: source.text, shortCircuit: true } : next(url, context);
};
