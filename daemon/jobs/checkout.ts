import { clip, EXIT, type Json, UserError } from "../../guest/support/index.js";
import { valuesAt } from "../compose/event-paths.js";
import type { SandboxRequest } from "../sandbox/lease.js";
import type { Job } from "./job.js";

const REF = /^\w[\w./-]{0,249}$/;

/** Returns the commit or ref to which its subject or its trigger's `checkout` pins a job. Whoever sent an event chose it. */
export function checkoutOf({ row, trigger, subject }: Job): Pick<SandboxRequest, "checkout" | "isStrangers"> {
  const path = trigger?.declared?.checkout;
  // A resume has no payload, and goes back to its run's own code.
  if (row.kind !== "scheduler") return {};
  if (!path) return { checkout: subject?.checkout, isStrangers: subject?.isStrangers };
  const given: Json = JSON.parse(row.payload ?? "null");
  const [found] = valuesAt(given, row.event_id === null ? path : `payload.body.${path}`);
  if (typeof found === "string" && REF.test(found) && !found.includes(".."))
    return { checkout: found, isStrangers: true };
  throw new UserError(
    `the trigger checks out ${path}, and the event has ${found === undefined ? "nothing" : clip(JSON.stringify(found), 100)} there, which is no commit`,
    EXIT.failed,
  );
}
