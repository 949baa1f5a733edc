// Starts one of the two programs that a user waits for, the command line or the engine. Compiling their code takes
// longer than a short run does, so what V8 made of it is kept in the user's cache folder for the next start.
import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Script } from "node:vm";

// Set by the build: the bundle's file, which holds one function, and the hash of its text.
declare const PROGRAM: { name: string; file: string; hash: string };

/** Each command has a cache of its own, which holds only the functions that it ran. */
function cachePath(): string | undefined {
  const { XDG_CACHE_HOME, HOME } = process.env;
  const root = XDG_CACHE_HOME || (HOME && join(HOME, ".cache"));
  const [first = "", second = ""] = process.argv.slice(2);
  if (first === "daemon" || first === "worker") return undefined; // They start seldom, and end when nobody waits for them.
  const words = first === "workflow" || first === "scheduler" ? [first, second] : [first];
  const name = [PROGRAM.name, ...words.filter((word) => /^[a-z]{1,20}$/.test(word))].join(".");
  return root && join(root, "agent-compose/code", name);
}

function readCache(path: string): Buffer | undefined {
  try {
    const bytes = readFileSync(path);
    // V8 checks its own version and the source's length, but not its text.
    const { length } = PROGRAM.hash;
    return bytes.toString("latin1", 0, length) === PROGRAM.hash ? bytes.subarray(length) : undefined;
  } catch {
    return undefined;
  }
}

function writeCache(path: string, script: Script): void {
  try {
    const partial = `${path}.${process.pid}`;
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    writeFileSync(partial, Buffer.concat([Buffer.from(PROGRAM.hash), script.createCachedData()]), { flush: true });
    renameSync(partial, path);
  } catch {
    // Without it, the next start is only slower.
  }
}

const filename = join(__dirname, PROGRAM.file);
const path = cachePath();
const cachedData = path ? readCache(path) : undefined;
const script = new Script(readFileSync(filename, "latin1"), { filename, cachedData });
if (path && (!cachedData || script.cachedDataRejected)) {
  process.once("exit", (code) => code === 0 && writeCache(path, script));
}
script.runInThisContext()(require, filename, (specifier: string) => import(specifier));
