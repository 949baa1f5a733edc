import { hostname } from "node:os";
import type { Logger } from "pino";
import type { Disk } from "../support/disk.js";
import type { Notifier } from "./notifier.js";

/** Returns what to call at each tick, so that people hear when the home's disk fills, and when it has room again. */
export function diskTeller(disk: Disk, notifier: Notifier, logger: Logger): () => void {
  let told: string | undefined;
  return () => {
    const trouble = disk.trouble();
    if (trouble === told) return;
    told = trouble;
    logger.warn(trouble ?? "the disk has room again");
    const commands = ["scheduler", "sandbox"].map((what) => `agent-compose ${what} prune --older-than 7d --force`);
    notifier.tellAll(
      trouble
        ? { kind: "failed", title: `the disk is full on ${hostname()}, and no job can start`, text: trouble, commands }
        : { kind: "recovered", title: `the disk has room again on ${hostname()}, and jobs go on` },
    );
  };
}
