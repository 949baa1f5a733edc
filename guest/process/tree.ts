import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** Process groups that have a member descended from `leaders`. Agents give their tools groups of their own. */
export function groupsUnder(leaders: number[]): number[] {
  const groups = new Set(leaders);
  if (process.platform !== "linux") return [...groups];
  const processes = processIds().flatMap(readProcess);
  const inside = new Set(leaders);
  for (let before = 0; before !== inside.size; ) {
    before = inside.size;
    for (const { pid, parent, group } of processes) {
      if (!inside.has(parent) && !groups.has(group)) continue;
      inside.add(pid);
      groups.add(group);
    }
  }
  return [...groups];
}

function readProcess(pid: string): { pid: number; parent: number; group: number; hasEnded: boolean }[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const [state, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return [{ pid: Number(pid), parent: Number(parent), group: Number(group), hasEnded: state === "Z" }];
  } catch {
    return []; // It ended while we looked.
  }
}

/** The groups of the processes that were started with `entry` in their environment, wherever they have gone since. */
export function groupsMarked(entry: string): number[] {
  if (process.platform !== "linux") return [];
  const isMarked = (pid: string): boolean => {
    try {
      return readFileSync(`/proc/${pid}/environ`, "utf8").split("\0").includes(entry);
    } catch {
      return false; // It has ended, or is somebody else's.
    }
  };
  return processIds()
    .filter(isMarked)
    .flatMap(readProcess)
    .map(({ group }) => group);
}

function processIds(): string[] {
  return readdirSync("/proc").filter((name) => /^\d+$/.test(name));
}

/** One that has ended, and only waits for its parent to notice, is not. */
export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    return process.platform !== "linux" || !/\) Z [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, "latin1"));
  } catch {
    return false;
  }
}

/** As `isRunning`, for any member. An orphan that has ended stays in its group until init notices, which may be never. */
export function anyRunningIn(groups: number[]): boolean {
  if (!signalGroups(groups, 0)) return false;
  if (process.platform !== "linux") return true;
  return processIds()
    .flatMap(readProcess)
    .some(({ group, hasEnded }) => !hasEnded && groups.includes(group));
}

/** Returns whether any of them was still there. Signal 0 only asks. */
export function signalGroups(groups: number[], signal: NodeJS.Signals | 0): boolean {
  const reached = groups.filter((group) => {
    try {
      return group > 1 && process.kill(-group, signal);
    } catch {
      return false;
    }
  });
  return reached.length > 0;
}

/** Asks a detached child's group to end. When it has, or after `graceMs`, all that was under it is killed. */
export async function endTree(leader: number, graceMs: number): Promise<void> {
  const groups = groupsUnder([leader]);
  const deadline = Date.now() + graceMs;
  signalGroups([leader], "SIGTERM");
  while (signalGroups([leader], 0) && Date.now() < deadline) await sleep(10);
  signalGroups(groupsUnder(groups), "SIGKILL");
}
