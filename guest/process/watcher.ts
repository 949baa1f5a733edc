import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { bundlePath } from "../support/bundle.js";

// A shell, because it waits in under a megabyte. Each line it gets lists the groups that are alive; its input ends
// when this process does, however that comes about, and only then is Node started to kill the last list.
const WATCH = 'groups=$(tail -n 1); [ -z "$groups" ] || exec "$0" "$1" $groups';

const groups = new Set<number>();
let watcher: ChildProcess | undefined;

/** Call before starting the process to be watched. */
export function startWatcher(): void {
  if (watcher) return;
  watcher = spawn("/bin/sh", ["-c", WATCH, process.execPath, bundlePath("reaper.js")], {
    cwd: "/",
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  const forget = (): void => {
    watcher = undefined;
  };
  watcher.once("exit", forget).once("error", forget).unref();
  (watcher.stdin as Socket).on("error", forget).unref();
}

/** Has a process group killed if this process dies, by SIGKILL too. Returns the way to take that back. */
export function watchGroup(group: number): () => void {
  const tell = (): void => void watcher?.stdin?.write(`${[...groups].join(" ")}\n`);
  groups.add(group);
  tell();
  return () => {
    groups.delete(group);
    tell();
  };
}
