import { basename } from "node:path";
import { type EventBody, JOURNAL_VERSION, type Made, type RunHeader } from "../journal/index.js";
import { SANDBOX_ENV, Secrets, setting } from "../support/index.js";
import { Recorder } from "./recorder.js";

/** Writes the journal of a run that has no script, and only holds one change. */
export async function recordChange(runDir: string, workspace: string, made: Made, logs: string[]): Promise<void> {
  const runId = basename(runDir);
  const label = "the sticky workspace's own work";
  const header: RunHeader = {
    ...{ version: JOURNAL_VERSION, runId, firstRunId: runId, generation: 0, workspace, options: {}, spentBefore: 0 },
    ...{ jobId: setting(SANDBOX_ENV.jobId), sandboxId: setting(SANDBOX_ENV.sandboxId) },
  };
  const opening: EventBody[] = [
    { type: "run_started", ...header },
    { type: "script_loaded", meta: { name: "kept-change", description: `Holds ${label}` }, dialect: "native" },
    ...logs.map((message): EventBody => ({ type: "log", level: "warn", message })),
    {
      type: "call_asked",
      index: 1,
      identity: { scope: "root", content: "", occurrence: 0, prompt: "" },
      description: { kind: "change", key: "root/change:0", label, phase: "", promptPreview: "" },
    },
    {
      type: "call_ended",
      index: 1,
      result: { ...made, value: { json: null }, wrote: false, generation: 0, spent: 0, origin: { runId, index: 1 } },
    },
  ];
  const recorder = new Recorder(runDir, opening, () => {}, false, new Secrets([]));
  await recorder.end({ type: "run_ended", status: "completed", result: { json: made.changes ?? null } }, (error) => {
    throw error;
  });
}
