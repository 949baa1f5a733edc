// What `npm start` and `npm test` need on a fresh clone. It can import nothing that is not yet installed.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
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

export function build() {
  must(process.execPath, ["scripts/build.mjs"], root);
}
