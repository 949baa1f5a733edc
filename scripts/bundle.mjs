// The two ways in which source becomes files in dist/. Paths are relative to the package.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { build } from "esbuild";

export const manifest = JSON.parse(readFileSync(new URL("../package.json", import.meta.url), "utf8"));
export const OWN_URL = '"use strict"; const ownUrl = require("node:url").pathToFileURL(__filename).href;';

/** `guestBundle` is the way from the output to dist/guest. */
export function bundle(guestBundle, { define, ...options }) {
  return build({
    bundle: true,
    platform: "node",
    // Some functions are sent into QuickJS as their own text, so nothing may be rewritten to use a helper.
    target: "node20",
    format: "esm",
    splitting: true,
    minifyWhitespace: true,
    mainFields: ["module", "main"],
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url), IMPORT = (name) => import(name);',
    },
    define: { GUEST_BUNDLE: JSON.stringify(guestBundle), PACKAGE_VERSION: JSON.stringify(manifest.version), ...define },
    logLevel: "warning",
    ...options,
  });
}

/** Libraries that most runs never load. Each is a script of its own, so that it costs them nothing. */
const LIBRARIES = {
  ajv: ["ajv", "ajv/dist/2019.js", "ajv/dist/2020.js", "ajv-formats"],
  cron: ["cron-parser"],
  execa: ["execa"],
  metrics: ["prom-client"],
  protobuf: ["protobufjs"],
  sucrase: ["sucrase"],
  yaml: ["yaml"],
  zod: ["zod"],
};

/** One function, as guest/support/cached-start.ts runs it. It resolves to what that needs to know of the file. */
async function script(outfile, guestBundle, options) {
  await bundle(guestBundle, {
    ...options,
    outfile,
    format: "cjs",
    splitting: false,
    supported: { "dynamic-import": false },
    legalComments: "external",
    banner: { js: `(function (module, require, __filename, IMPORT, LIBRARY) { ${OWN_URL}` },
    footer: { js: "})" },
    define: { "import.meta.url": "ownUrl" },
  });
  // In ASCII it is read with no decoding. esbuild leaves other characters only in regular expressions.
  const escaped = (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const text = readFileSync(outfile, "utf8").replace(/[\u0080-\uffff]/g, escaped);
  writeFileSync(outfile, text);
  return { file: outfile, hash: createHash("sha256").update(text).digest("hex") };
}

let libraries;

function buildLibraries() {
  const built = Object.entries(LIBRARIES).map(async ([name, specifiers]) => {
    const loaders = specifiers.map((one) => `"${one}": () => require("${one}")`);
    const stdin = { contents: `module.exports = {${loaders}};`, resolveDir: process.cwd() };
    return [name, await script(`dist/guest/libraries/${name}.js`, "", { stdin })];
  });
  return Promise.all(built);
}

const fromLibraries = {
  name: "libraries",
  setup({ onResolve, onLoad }) {
    const libraryOf = (specifier) => Object.keys(LIBRARIES).find((name) => LIBRARIES[name].includes(specifier));
    onResolve({ filter: /^[a-z]/ }, ({ path }) => (libraryOf(path) ? { path, namespace: "library" } : undefined));
    onLoad({ filter: /./, namespace: "library" }, ({ path }) => ({
      contents: `module.exports = LIBRARY("${libraryOf(path)}")["${path}"]();`,
    }));
  },
};

/** A program whose start is waited for: `starter` runs it from V8's cache. */
export async function program(name, entry, starter, guestBundle, external) {
  const dir = dirname(starter);
  const options = { entryPoints: [entry], external, plugins: [fromLibraries] };
  libraries ??= buildLibraries();
  const scripts = [[name, await script(join(dir, `${name}.bundle.js`), guestBundle, options)], ...(await libraries)];
  const SCRIPTS = Object.fromEntries(
    scripts.map(([key, { file, hash }]) => [key, { file: relative(dir, file), hash }]),
  );
  await bundle("", {
    entryPoints: ["guest/support/cached-start.ts"],
    outfile: starter,
    format: "cjs",
    splitting: false,
    banner: { js: "#!/usr/bin/env node" },
    define: { PROGRAM: JSON.stringify(name), SCRIPTS: JSON.stringify(SCRIPTS) },
  });
}
