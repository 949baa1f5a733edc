import { type Control, isLive, sendControl } from "../journal/control.js";
import { messageOf } from "../support/errors.js";
import type { ControlReply } from "./protocol.js";

/** Passes a control on to a run's engine. With none, it only tells whether that lives. */
export async function relayControl(runDir: string, control: Control | undefined): Promise<ControlReply> {
  if (!(await isLive(runDir))) return { live: false };
  try {
    if (control) await sendControl(runDir, control);
    return { live: true };
  } catch (error) {
    return { live: true, error: messageOf(error) };
  }
}
