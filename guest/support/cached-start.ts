// Starts one of the two programs that a user waits for, the command line or the engine. Compiling their code takes
// longer than a short run does, so what V8 made of it is kept in the user's cache folder for the next start.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Script } from "node:vm";

// Set by the build. The scripts are the program and its large libraries, and each holds one function.
declare const PROGRAM: string;
declare const SCRIPTS: Record<string, { file: string; hash: string }>;

/** Each command has caches of its own, which hold only the functions that it ran. */
function cachePath(script: string): string | undefined {
  const { XDG_CACHE_HOME, HOME } = process.env;
  const root = XDG_CACHE_HOME || (HOME && join(HOME, ".cache"));
  const [first = "", second = ""] = process.argv.slice(2);
  if (first === "daemon" || first === "worker") return undefined; // They start seldom, and nobody waits for their end.
  const words = first === "workflow" || first === "scheduler" ? [first, second] : [first];
  const name = [script, ...words.filter((word) => /^[a-z]{1,20}$/.test(word))].join(".");
  return root && join(root, "agent-compose/code", name);
}

function readCache(path: string, hash: string): Buffer | undefined {
  try {
    const bytes = readFileSync(path);
    // V8 checks its own version and the source's length, but not its text.
    return bytes.toString("latin1", 0, hash.length) === hash ? bytes.subarray(hash.length) : undefined;
  } catch {
    return undefined;
  }
}

function writeCache(path: string, hash: string, script: Script): void {
  try {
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
  const path = cachePath(name);
  const cachedData = path ? readCache(path, hash) : undefined;
  const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });
  if (path && (!cachedData || script.cachedDataRejected)) {
    process.once("exit", (code) => code === 0 && writeCache(path, hash, script));
  }
  const module = { exports: {} };
  modules.set(name, module);
  script.runInThisContext()(module, require, filename, (specifier: string) => import(specifier), load);
  return module.exports;
}

process.once("beforeExit", () => process.exit()); // It saves taking the heap apart.
load(PROGRAM);
