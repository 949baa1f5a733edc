// The daemon runs this in a set-up's container before it becomes an image. It prints the files that it had to delete.
import { readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setting } from "../support/environment.js";
import { Secrets } from "../support/secrets.js";
import { SUPERVISOR_ENV, SUPERVISOR_SOCKET } from "./protocol.js";
import { filesWithSecrets } from "./secret-files.js";
import { saveMountedFiles } from "./set-up-files.js";

// The socket is the last thing that the supervisor makes before it takes commands.
const sinceMs = statSync(join(String(setting(SUPERVISOR_ENV.controlDir)), SUPERVISOR_SOCKET)).ctimeMs;
saveMountedFiles(String(setting(SUPERVISOR_ENV.durableHome)), sinceMs);

// A line's second field is the mount point, in which a space is written in octal.
const skipped = readFileSync("/proc/self/mounts", "utf8")
  .split("\n")
  .map((line) =>
    (line.split(" ")[1] ?? "").replace(/\\(\d{3})/g, (_, code) => String.fromCharCode(Number.parseInt(code, 8))),
  );
for (const file of await filesWithSecrets("/", { sinceMs, skipped }, Secrets.in(process.env).forms)) {
  rmSync(file);
  console.log(String(file));
}
