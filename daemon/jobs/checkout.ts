import { clip, EXIT, type Json, UserError } from "../../guest/support/index.js";
import { valuesAt } from "../compose/event-paths.js";
import type { Trigger } from "../compose/triggers.js";
import type { JobRow } from "../store/jobs.js";

const REF = /^\w[\w./-]{0,249}$/;

/** Returns the commit or ref to which its trigger's `checkout` pins a job. Whoever sent the event chose it. */
export function checkoutOf({ row, trigger }: { row: JobRow; trigger?: Trigger }): string | undefined {
  const path = trigger?.declared?.checkout;
  // A resume has no payload, and goes back to its run's own code.
  if (!path || row.kind !== "scheduler") return undefined;
  const given: Json = JSON.parse(row.payload ?? "null");
  const [found] = valuesAt(given, row.event_id === null ? path : `payload.body.${path}`);
  if (typeof found === "string" && REF.test(found) && !found.includes("..")) return found;
  throw new UserError(
    `the trigger checks out ${path}, and the event has ${found === undefined ? "nothing" : clip(JSON.stringify(found), 100)} there, which is no commit`,
    EXIT.failed,
  );
}
