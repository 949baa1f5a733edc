// The baseline: launches the stand-in as often as it is told, 16 at once, and records nothing.
import { spawn } from "node:child_process";

let left = Number(process.argv[2]);
function next() {
  if (left-- <= 0) return;
  const child = spawn(process.env.CODEX_BIN);
  child.stdout.resume();
  child.stdin.end(`call ${left}`);
  child.once("close", next);
}
for (let slot = 0; slot < 16; slot++) next();
