import { existsSync, readFileSync } from "node:fs";
import type { SandboxSettings } from "../support/index.js";

// Under cgroup v2, and under v1.
const COUNTERS = ["/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"];

/** How many processes the kernel has killed to keep this container within its memory. */
export function outOfMemoryKills({ isContainer }: SandboxSettings): number {
  const file = isContainer && COUNTERS.find(existsSync);
  return file ? Number(/^oom_kill (\d+)$/m.exec(readFileSync(file, "utf8"))?.[1] ?? 0) : 0;
}
