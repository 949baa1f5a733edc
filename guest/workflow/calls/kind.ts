import type { JsonObject } from "../../support/json.js";
import type { PreparedCall } from "../call.js";
import type { RunContext } from "../context.js";

/** Where a call stands in its script. `name` is the `key` that the script gave it. */
export interface CallLabels {
  name?: string;
  label: string;
  phase: string;
}

/** Checks what a script passed to one kind of call. It throws if the script is at fault, which ends the run. */
export type CallKind = (input: JsonObject, run: RunContext, labels: CallLabels) => PreparedCall | Promise<PreparedCall>;
