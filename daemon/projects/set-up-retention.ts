import { DAY } from "../../guest/support/index.js";

export interface SetUpUse {
  /** Its agent is deployed, and still has a `setup`. */
  isWanted: boolean;
  /** This is the time since a sandbox last asked for it. It is absent while its set-up is still being stored. */
  unusedMs?: number;
  /** No other set-up of its agent was asked for since. */
  isLatest: boolean;
  /** A sandbox has it: one that is running or sticky, or else one that could only be resumed. */
  heldBy?: "live" | "stopped";
}

/** Images are large and can be made again, so one is kept only while a sandbox is likely to start from it. */
export function needsSetUpImage(
  { isWanted, unusedMs, isLatest, heldBy }: SetUpUse,
  { isBusy, keptMs }: { isBusy: boolean; keptMs: number },
): boolean {
  // A job may be about to start a sandbox that nothing names yet.
  if (isBusy && (unusedMs ?? 0) < DAY) return true;
  if (!isWanted || unusedMs === undefined) return false;
  return heldBy === "live" || (unusedMs < keptMs && (isLatest || heldBy === "stopped"));
}
