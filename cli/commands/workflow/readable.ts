import type { RunState } from "../../../guest/journal/index.js";
import { messageOf } from "../../../guest/support/index.js";
import type { RunLocation } from "../../runs/locations.js";
import { RunHandle } from "../../runs/run-handle.js";
import { warn } from "../../support/print.js";

/** A run that cannot be read is named, and hides no other. */
export async function* readable(locations: RunLocation[]): AsyncGenerator<{ location: RunLocation; run: RunState }> {
  for (const location of locations) {
    const run = await new RunHandle(location).read().catch((error) => warn(messageOf(error)));
    if (run) yield { location, run };
  }
}
