import { readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { JournalReader, type RunHeader } from "../../guest/journal/index.js";
import type { RunLocation } from "./locations.js";

type ChainHeader = Pick<RunHeader, "runId" | "firstRunId" | "generation" | "resumedFrom">;

/** A header never changes, so each is read once. The key is the run's folder. */
const headers = new Map<string, ChainHeader>();

function headerOf(dir: string): ChainHeader | undefined {
  try {
    const { runId, firstRunId, generation, resumedFrom } = headers.get(dir) ?? new JournalReader(dir).readHeader();
    headers.set(dir, { runId, firstRunId, generation, resumedFrom });
  } catch {
    // It is only just starting, or its own page says what is wrong with it.
  }
  return headers.get(dir);
}

/** Returns the headers of the other runs that are stored beside this one, as all of its chain are. */
export function headersBeside({ runId, dir }: RunLocation): ChainHeader[] {
  return readdirSync(dirname(dir)).flatMap((name) => (name !== runId && headerOf(join(dirname(dir), name))) || []);
}

export function successorsOf(location: RunLocation): string[] {
  return headersBeside(location).flatMap(({ runId, resumedFrom }) => (resumedFrom === location.runId ? runId : []));
}
