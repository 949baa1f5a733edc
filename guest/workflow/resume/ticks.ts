// A tick orders all that happens in a chain of resumes: by the run, and then by the line of its journal.
import type { CallResult } from "../../journal/index.js";

const PER_RUN = 2 ** 32;

export const tickOf = (generation: number, line: number): number => generation * PER_RUN + line;

// Journal version 1 has no ticks. In it, every write of a run precedes every call of that run.

export const beganAt = ({ began, generation }: { began?: number; generation: number }): number =>
  began ?? tickOf(generation + 1, -1);

export const endedAt = ({ ended, generation }: CallResult): number => ended ?? tickOf(generation, 0);

export const wroteAt = (result: CallResult): number | undefined =>
  result.wrote ? (result.wroteAt ?? endedAt(result)) : undefined;
