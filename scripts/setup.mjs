// What `npm start` and `npm test` need on a fresh clone. It can import nothing that is not yet installed.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));

function must(command, args, cwd) {
  const { status } = spawnSync(command, args, { cwd, stdio: "inherit" });
  if (status !== 0) process.exit(status ?? 1);
}

/** Installs a folder's packages, unless they are newer than its lock file. */
export function install(dir = root, verb = ["ci"]) {
  const changedAt = (name) => statSync(join(dir, name), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changedAt("node_modules/.package-lock.json") >= changedAt("package-lock.json")) return;
  console.log(`Installing packages in ${dir}`);
  must("npm", [...verb, "--no-audit", "--no-fund"], dir);
}

const SOURCES = "package.json package-lock.json Dockerfile cli daemon guest sdk scripts samples/starter".split(" ");

/** Changes with anything that goes into dist/. Times would not do: a checkout of an older commit sets them anew. */
export function sourceHash() {
  const hash = createHash("sha256");
  const add = (path) => {
    const stat = statSync(join(root, path), { throwIfNoEntry: false });
    if (stat?.isDirectory()) for (const name of readdirSync(join(root, path)).sort()) add(join(path, name));
    else if (stat && !path.endsWith(".test.ts")) hash.update(path).update(readFileSync(join(root, path)));
  };
  for (const path of SOURCES) add(path);
  return hash.digest("hex");
}

/** Builds dist/, unless it was built from this very source. */
export function build() {
  const stamp = join(root, "dist/source-hash");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === sourceHash()) return;
  must(process.execPath, ["scripts/build.mjs"], root);
}
