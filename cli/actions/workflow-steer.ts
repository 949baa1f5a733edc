import type { GlobalOptions } from "../command.js";
import { print, printJson } from "../output/print.js";
import { RunHandle } from "../runs/run-handle.js";
import { type Steering, steer } from "../runs/steer.js";
import { runSummary } from "../runs/views.js";

export async function steerRun(runId: string, steering: Steering, options: GlobalOptions): Promise<void> {
  const { handle, message } = await steer(RunHandle.find(runId), steering);
  if (options.json) printJson(runSummary(handle.place, await handle.read()));
  else print(message);
}
