// Starts one of the two programs that a user waits for, the command line or the engine. Compiling their code takes
// longer than a short run does, so what V8 made of it is kept in the home for the next start.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Script } from "node:vm";
import { homePath } from "./home.js";

// Set by the build. The scripts are the program and its large libraries, and each holds one function.
declare const PROGRAM: string;
declare const SCRIPTS: Record<string, { file: string; hash: string }>;

/** Each command has caches of its own, which hold only the functions that it ran. */
function cacheName(script: string): string | undefined {
  const [first = "", second = ""] = process.argv.slice(2);
  if (first === "daemon" || first === "worker") return undefined; // They start seldom, and nobody waits for their end.
  const words = first === "workflow" || first === "scheduler" ? [first, second] : [first];
  return [script, ...words.filter((word) => /^[a-z]{1,20}$/.test(word))].join(".");
}

/** Not in ~/.cache, which people mount into sandboxes: whoever can write this file runs code as its reader. */
const pathOf = (cache: string): string => join(homePath(), "code", cache);

function readCache(cache: string, hash: string): Buffer | undefined {
  try {
    const bytes = readFileSync(pathOf(cache));
    // V8 checks its own version and the source's length, but not its text.
    return bytes.toString("latin1", 0, hash.length) === hash ? bytes.subarray(hash.length) : undefined;
  } catch {
    return undefined;
  }
}

function writeCache(cache: string, hash: string, script: Script): void {
  try {
    const path = pathOf(cache);
    const partial = `${path}.${process.pid}`;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(partial, Buffer.concat([Buffer.from(hash), script.createCachedData()]), { flush: true });
    renameSync(partial, path);
  } catch {
    // Without it, the next start is only slower.
  }
}

const modules = new Map<string, { exports: unknown }>();

function load(name: string): unknown {
  const loaded = modules.get(name);
  if (loaded) return loaded.exports;
  const { file, hash } = SCRIPTS[name] as (typeof SCRIPTS)[string];
  const filename = join(__dirname, file);
  const cache = cacheName(name);
  const cachedData = cache ? readCache(cache, hash) : undefined;
  const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });
  if (cache && (!cachedData || script.cachedDataRejected)) {
    process.once("exit", (code) => code === 0 && writeCache(cache, hash, script));
  }
  const module = { exports: {} };
  modules.set(name, module);
  script.runInThisContext()(module, require, filename, (specifier: string) => import(specifier), load);
  return module.exports;
}

process.once("beforeExit", () => process.exit()); // It saves taking the heap apart.
load(PROGRAM);
