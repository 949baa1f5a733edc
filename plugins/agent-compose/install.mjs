// Builds agent-compose from the clone that this plugin came from: `node install.mjs SOURCE TARGET`.

import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { basename } from "node:path";

const [source, target] = process.argv.slice(2);
// Two sessions may install at once, and neither may ever see half of an install.
const partial = mkdtempSync(`${target}.partial-`);
try {
  cpSync(source, partial, { recursive: true, filter: (path) => ![".git", "node_modules"].includes(basename(path)) });
  const npm = (...args) =>
    execFileSync("npm", [...args, "--no-audit", "--no-fund"], { cwd: partial, stdio: "inherit" });
  npm("ci", "--include=dev");
  npm("prune", "--omit=dev", "--ignore-scripts");
  renameSync(partial, target);
} finally {
  rmSync(partial, { recursive: true, force: true });
}
