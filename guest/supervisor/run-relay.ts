import { join } from "node:path";
import { type Control, isLive, sendControl } from "../journal/control.js";
import { SANDBOX_ENV, setting } from "../support/environment.js";
import { messageOf } from "../support/errors.js";
import type { ControlReply } from "./protocol.js";

/** Passes a control on to a run's engine. With none, it only tells whether that lives. */
export async function relayControl(runId: string, control: Control | undefined): Promise<ControlReply> {
  const runDir = join(String(setting(SANDBOX_ENV.runsDir)), runId);
  if (!(await isLive(runDir))) return { live: false };
  try {
    if (control) await sendControl(runDir, control);
    return { live: true };
  } catch (error) {
    return { live: true, error: messageOf(error) };
  }
}
