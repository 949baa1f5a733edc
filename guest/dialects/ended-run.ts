import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { JournalEvent } from "../journal/events.js";
import type { CallState } from "../journal/fold.js";
import { callDirOf } from "../journal/location.js";
import { JournalReader } from "../journal/reader.js";
import type { EndedRun } from "../workflow/script/dialect.js";

// For the dialects that write another system's files from a run's journal.

export const isoTime = (at: number | undefined): string | undefined =>
  at === undefined ? at : new Date(at).toISOString();

export function eventsOf({ runDir, last }: EndedRun): JournalEvent[] {
  const events: JournalEvent[] = [];
  new JournalReader(runDir).read((event) => events.push(event));
  return [...events, { ...last, n: events.length + 1, at: Date.now() }];
}

/** A reused call's prompt is in the run in which it ran. If that is gone, only its beginning is known. */
export function promptOf(runDir: string, { index, result, description }: CallState): string {
  const { runId = "", index: own = index } = result?.origin ?? {};
  const file = join(callDirOf(runId ? join(dirname(runDir), runId) : runDir, own), "prompt.txt");
  return existsSync(file) ? readFileSync(file, "utf8") : description.promptPreview;
}
