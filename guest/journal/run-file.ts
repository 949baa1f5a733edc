import { closeSync, constants, lstatSync, openSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";

/**
 * Opens a file of a run for reading. A sandbox may have written the run's folder, so the file must be a plain one,
 * reached through no link from that folder down.
 */
export function openRunFile(runDir: string, name: string): number {
  const path = join(realpathSync(dirname(runDir)), basename(runDir), name);
  const refusal = (): Error => new Error(`${name} is not a plain file inside the run's folder`);
  if (!lstatSync(path).isFile()) throw refusal();
  const fd = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  // Asking the descriptor leaves no moment in which a folder on the way could be swapped for a link.
  const opened = process.platform === "linux" ? readlinkSync(`/proc/self/fd/${fd}`) : realpathSync(path);
  if (opened === path) return fd;
  closeSync(fd);
  throw refusal();
}
