import { basename } from "node:path";
import { type EventBody, JOURNAL_VERSION, type RunHeader, type SavedWork } from "../journal/index.js";
import { JournalWriter } from "../journal/writer.js";
import type { RunHost } from "./hosts/run-host.js";

/** Writes the journal of a run that has no script, and only holds one change. */
export async function recordChange(
  host: RunHost,
  runDir: string,
  workspace: string,
  saved: SavedWork,
  logs: string[],
): Promise<void> {
  const runId = basename(runDir);
  const label = "the sticky workspace's own work";
  const header: RunHeader = {
    ...{ version: JOURNAL_VERSION, runId, firstRunId: runId, generation: 0, workspace, options: {}, spentBefore: 0 },
    ...{ jobId: host.jobId, sandboxId: host.sandboxId },
  };
  const events: EventBody[] = [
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
      result: {
        value: { json: null },
        effect: { kind: "none" },
        ticks: { began: 0, ended: 0 },
        saved,
        spent: 0,
        origin: { runId, index: 1 },
      },
    },
    { type: "run_ended", status: "completed", result: { json: saved.changes ?? null }, verdict: { passed: true } },
  ];
  await new JournalWriter(
    runDir,
    events.map((event, at) => ({ n: at + 1, at: Date.now(), ...event })),
  ).close();
  host.announce(runDir);
}
