import type { GlobalOptions } from "../command.js";
import { print, printJson } from "../output/print.js";
import { findCall, RunHandle } from "../runs/run-handle.js";
import { startDetached } from "../runs/start.js";
import { answerCall, restartCall, stopRun } from "../runs/steer.js";
import { runSummary } from "../runs/views.js";

export async function acknowledge(handle: RunHandle, options: GlobalOptions, words: string): Promise<void> {
  if (options.json) printJson(runSummary(handle.place, await handle.read()));
  else print(words);
}

export async function pause(runId: string, options: GlobalOptions): Promise<void> {
  const handle = RunHandle.find(runId);
  await handle.control({ type: "pause" });
  await handle.follow(undefined, (run) => run.paused);
  await acknowledge(handle, options, `${handle.runId} is paused: running calls finish, and no other starts.`);
}

export async function stop(runId: string, options: GlobalOptions): Promise<void> {
  const handle = RunHandle.find(runId);
  const { status } = await stopRun(handle);
  await acknowledge(
    handle,
    options,
    `${handle.runId} is ${status}. To go on: agent-compose workflow resume ${handle.runId}`,
  );
}

export async function stopAgent(runId: string, name: string, options: GlobalOptions): Promise<void> {
  const handle = RunHandle.find(runId);
  const call = findCall(await handle.read(), name);
  await handle.control({ type: "stop-call", call: call.index });
  await handle.follow(undefined, () => call.result !== undefined);
  await acknowledge(handle, options, `Stopped ${call.description.key}.`);
}

export async function restartAgent(runId: string, name: string, options: GlobalOptions): Promise<void> {
  const handle = RunHandle.find(runId);
  const redo = await restartCall(handle, name);
  if (!redo) return acknowledge(handle, options, `Restarted ${name}.`);
  const next = await startDetached(redo);
  await acknowledge(next, options, `${next.runId} redoes ${name} and what came after it.`);
}

export async function approve(
  runId: string,
  name: string | undefined,
  options: GlobalOptions & { answer?: string },
): Promise<void> {
  const handle = RunHandle.find(runId);
  const { call, answer } = await answerCall(handle, name, options.answer);
  await acknowledge(handle, options, `Answered ${call.description.key}: ${answer}`);
}
