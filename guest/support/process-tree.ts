import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** Process groups that have a member descended from `leaders`. Agents give their tools groups of their own. */
export function groupsUnder(leaders: number[]): number[] {
  const groups = new Set(leaders);
  if (process.platform !== "linux") return [...groups];
  const processes = readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap(readProcess);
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

function readProcess(pid: string): { pid: number; parent: number; group: number }[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const [, parent, group] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    return [{ pid: Number(pid), parent: Number(parent), group: Number(group) }];
  } catch {
    return []; // It ended while we looked.
  }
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
