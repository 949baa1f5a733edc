import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { JournalReader } from "../../guest/journal/index.js";
import type { RunLocation } from "./locations.js";

/** A header never changes, so each is read once. By the run's folder. */
const resumedFrom = new Map<string, string | undefined>();

function predecessorOf(dir: string): string | undefined {
  try {
    if (!resumedFrom.has(dir)) resumedFrom.set(dir, new JournalReader(dir).readHeader().resumedFrom);
  } catch {
    // It is only just starting, or its own page says what is wrong with it.
  }
  return resumedFrom.get(dir);
}

/** The runs that resumed this one. They are stored beside it. */
export function successorsOf({ runId, dir }: RunLocation): string[] {
  return readdirSync(dirname(dir)).filter(
    (name) => name !== runId && predecessorOf(join(dirname(dir), name)) === runId,
  );
}
