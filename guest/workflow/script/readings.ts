import { randomInt } from "node:crypto";
import { RunFault } from "../../journal/faults.js";
import { sha256 } from "../../support/hash.js";
import { MAX_NOTES } from "../limits.js";
import type { Recorder } from "../recorder.js";

export type Reading = "clock" | "random";
/** `place` names one reading, and is the same on a resume. */
export type Read = (what: Reading, place: string) => number;

/** Returns the clock and random numbers for the dialects that allow them. A resume gets what the run before it got. */
export function readingsOf(recorder: Recorder): Read {
  const { reads } = recorder.run;
  const recorded = (key: string, fresh: () => number): number => {
    if (reads.size >= MAX_NOTES && !reads.has(key))
      throw new RunFault("log-cap", `the script read the clock more than ${MAX_NOTES} times`);
    if (!reads.has(key)) recorder.emit({ type: "read", key, value: fresh() });
    return reads.get(key) as number;
  };
  return (what, place) => {
    if (what === "clock") return recorded(place, Date.now);
    const seed = recorded("seed", () => randomInt(2 ** 47));
    return Number.parseInt(sha256(`${seed} ${place}`).slice(0, 13), 16) / 2 ** 52;
  };
}
