// After set-up, the container's own files become an image. A commit leaves out all that is mounted, so what set-up
// wrote in the durable home and in the image's volumes is copied among those files, and put back in each sandbox.

import { execFileSync } from "node:child_process";
import { cpSync, existsSync, lstatSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setting } from "../support/environment.js";
import { SUPERVISOR_ENV } from "./protocol.js";

const SAVED = "/opt/agent-compose-saved";
const SAVED_HOME = join(SAVED, "home");

const imageVolumes = (): string[] => JSON.parse(setting(SUPERVISOR_ENV.imageVolumes) ?? "[]");
const savedVolume = (path: string): string => join(SAVED, "volumes", path);

/** Node's own copy would lose the files' owners. */
function copyInto(target: string, source: string): void {
  mkdirSync(target, { recursive: true });
  execFileSync("cp", ["-ax", `${source}/.`, target]);
}

/** The supervisor wrote what is older than `sinceMs` in the home, and will write it again. */
export function saveMountedFiles(durableHome: string, sinceMs: number): void {
  const filter = (path: string): boolean => lstatSync(path).isDirectory() || lstatSync(path).ctimeMs > sinceMs;
  cpSync(durableHome, SAVED_HOME, { recursive: true, verbatimSymlinks: true, filter });
  for (const path of imageVolumes()) copyInto(savedVolume(path), path);
}

/** The home may be older than the container, and what an agent has in it stays. */
export function restoreMountedFiles(durableHome: string): void {
  if (!existsSync(SAVED_HOME)) return;
  for (const path of imageVolumes()) if (existsSync(savedVolume(path))) copyInto(path, savedVolume(path));
  const filter = (source: string, target: string): boolean => {
    const there = lstatSync(target, { throwIfNoEntry: false });
    return !there || (there.isDirectory() && lstatSync(source).isDirectory());
  };
  cpSync(SAVED_HOME, durableHome, { recursive: true, verbatimSymlinks: true, filter });
  rmSync(SAVED, { recursive: true }); // A retained container starts again with the same volumes.
}
