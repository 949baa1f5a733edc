import { chmodSync, cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { bundlePath } from "../../guest/support/index.js";
import type { Home } from "../support/home.js";

/** Copies the guest bundle into the home under its hash, so that an upgrade never changes a running container. */
export function installGuestBundle(home: Home): string {
  const dir = join(home.guests, readFileSync(bundlePath("bundle-id"), "utf8").trim());
  if (existsSync(dir)) return dir;
  const partial = `${dir}.partial`;
  rmSync(partial, { recursive: true, force: true });
  cpSync(bundlePath(), partial, { recursive: true });
  // Any user in a container must be able to read it, whatever the umask of the install was.
  for (const name of ["", ...readdirSync(partial, { recursive: true, encoding: "utf8" })]) {
    chmodSync(join(partial, name), statSync(join(partial, name)).isDirectory() ? 0o755 : 0o644);
  }
  renameSync(partial, dir);
  return dir;
}
