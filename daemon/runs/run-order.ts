import * as z from "zod";
import type { RunOptions } from "../../guest/journal/events.js";
import { ID } from "../../guest/journal/location.js";

const runId = z.string().regex(ID);

/** A run that is asked of an agent directly, and not through its scheduler. The engine checks `options`. */
export const runOrder = z.object({
  runId,
  /** A workflow on the host, and the folder whose child workflows and tools go with it. A resume may leave it out. */
  from: z.object({ file: z.string(), dir: z.string() }).optional(),
  args: z.json().optional(),
  options: z.custom<RunOptions>((value) => typeof value === "object" && value !== null),
  resume: z
    .object({
      runId,
      inherit: z.boolean().optional(),
      rerun: z.array(z.string()).optional(),
      redo: z.array(z.string()).optional(),
      dryRun: z.boolean().optional(),
      afresh: z.boolean().optional(),
      reuseAll: z.boolean().optional(),
    })
    .optional(),
});
export type RunOrder = z.output<typeof runOrder>;
