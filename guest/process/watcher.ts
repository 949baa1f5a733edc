import {
  type ChildProcess,
  type ChildProcessWithoutNullStreams,
  type SpawnOptionsWithoutStdio,
  spawn,
} from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { bundlePath } from "../support/bundle.js";

// A shell, because it waits in under a megabyte. Each line it gets lists the groups that are alive; its input ends
// when this process does, however that comes about, and only then is Node started to kill the last list.
const WATCH = 'groups=$(tail -n 1); [ -z "$groups" ] || exec "$0" "$1" $groups';

const LAUNCH_VARIABLE = "AGENT_COMPOSE_LAUNCH";

const groups = new Set<number>();
let watcher: ChildProcess | undefined;

function startWatcher(): void {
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

const tell = (...more: string[]): void => void watcher?.stdin?.write(`${[...groups, ...more].join(" ")}\n`);

/** Starts a process in a group of its own, which is killed if this process dies, by SIGKILL too. `unwatch` takes that back. */
export function spawnWatched(
  command: string,
  args: string[],
  options: SpawnOptionsWithoutStdio,
): { child: ChildProcessWithoutNullStreams; unwatch(): void } {
  startWatcher();
  // Its number is known only once it runs. Until then the watcher knows it by a variable.
  const launch = randomUUID();
  tell(`${LAUNCH_VARIABLE}=${launch}`);
  try {
    const child = spawn(command, args, {
      ...options,
      env: { ...options.env, [LAUNCH_VARIABLE]: launch },
      detached: true,
    });
    if (child.pid) groups.add(child.pid);
    return { child, unwatch: () => void (child.pid && groups.delete(child.pid) && tell()) };
  } finally {
    tell();
  }
}
