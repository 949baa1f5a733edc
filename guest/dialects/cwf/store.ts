import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { JournalEvent, RunHeader } from "../../journal/events.js";
import type { CallState } from "../../journal/fold.js";
import { callDirOf, type RunState, tokensOf } from "../../journal/index.js";
import { loadValue } from "../../journal/values.js";
import { reviewFiles, storeRootOf } from "../../reviews/files.js";
import { folderName, writeFiles } from "../../support/files.js";
import { isObject } from "../../support/json.js";
import { optionsOf } from "../../workflow/index.js";
import type { EndedRun } from "../../workflow/script/dialect.js";
import { isoTime, RunFolder } from "../run-folder.js";
import type { AgentDefinition, CwfDefinition } from "./definition.js";

// The folder that Codex Workflows keeps for a run. It is written from the journal as the run goes, and never read.

const RUN_STATUSES = { completed: "completed", failed: "failed", aborted: "stopped" };

/** `status.json` holds every agent, so it is written at most this often, and at least with each heartbeat. */
const FLUSH_MS = 250;
const HEARTBEAT_MS = 2000;

/** A reused call's prompt is in the run in which it ran. Where there is no file, only its beginning is known. */
function promptOf(runDir: string, { index, result, description }: CallState): string {
  const { runId = "", index: own = index } = result?.origin ?? {};
  const file = join(callDirOf(runId ? join(dirname(runDir), runId) : runDir, own), "prompt.txt");
  return existsSync(file) ? readFileSync(file, "utf8") : description.promptPreview;
}

function statusOf(call: CallState | undefined, isOver: boolean): string {
  if (call?.result?.value) return "completed";
  if (call?.result) return call.result.error?.code === "stopped" ? "cancelled" : "failed";
  if (!call?.startedAt) return "pending";
  return isOver || call.status === "skipped" ? "cancelled" : "running";
}

function agentRecord(
  runDir: string,
  phaseId: string,
  agent: AgentDefinition,
  call: CallState | undefined,
  isOver: boolean,
) {
  const id = `${phaseId}:${agent.id}`;
  const reply = call?.result?.value && loadValue(runDir, call.result.value);
  const findings = isObject(reply) ? reply.findings : reply;
  const { provider, model, effort } = call?.description ?? {};
  return {
    id,
    phaseId,
    title: `${phaseId}:${agent.title}`,
    model,
    reasoningEffort: effort,
    actualAdapter: provider && (provider === "mock" ? "simulate" : "exec"),
    sandbox: agent.sandbox,
    prompt: agent.prompt,
    status: statusOf(call, isOver),
    activity: call?.activity ?? [],
    lastMessage: call?.activity.at(-1)?.text,
    tokens: tokensOf(call?.result?.usage ?? call?.usage),
    tools: call?.toolCount ?? 0,
    elapsedMs: call?.result?.durationMs ?? 0,
    attempts: call?.attempts ?? 0,
    result: reply && JSON.stringify(reply),
    findings: (Array.isArray(findings) ? findings : []).map((one) => ({
      evidence: [],
      model,
      ...Object(one),
      agentId: id,
      phaseId,
    })),
    error: call?.result?.error?.message,
    startedAt: isoTime(call?.startedAt),
    completedAt: isoTime(call?.endedAt),
  };
}

function eventOf(event: JournalEvent, calls: CallState[]): object | undefined {
  const call = "index" in event ? calls[event.index - 1] : undefined;
  const agentId = call?.description.key;
  switch (event.type) {
    case "run_paused":
      return { type: event.paused ? "run_paused" : "run_resumed" };
    case "run_ended":
      return { type: `run_${RUN_STATUSES[event.status]}`, error: event.error?.message };
    case "phase":
      return { type: "phase_started", phaseId: event.title };
    case "call_started":
      return { type: "agent_started", agentId };
    case "call_retrying":
      return { type: "agent_retried", agentId, error: event.error.message };
    case "call_ended":
    case "call_reused":
    case "call_skipped":
      return statusOf(call, true) === "pending" ? undefined : { type: `agent_${statusOf(call, true)}`, agentId };
    case "call_activity":
      return {
        type: event.activity.kind === "tool" ? "agent_tool_event" : "agent_updated",
        agentId,
        message: event.activity.text,
      };
    default:
      return undefined;
  }
}

export class RunStore extends RunFolder {
  private readonly header: RunHeader;
  private readonly storage: { storageScope: string; storeRoot: string };
  private readonly timer = setInterval(() => this.guarded(() => this.flush()), FLUSH_MS).unref();
  private readonly records = new Map<string, ReturnType<typeof agentRecord>>();
  /** The calls that something has happened to since the last flush, by key. */
  private readonly changed = new Map<string, CallState>();
  private flushedAt = 0;
  private openPhase?: string;

  constructor(
    private readonly definition: CwfDefinition,
    runDir: string,
    run: RunState,
  ) {
    super(runDir, run);
    const header = run.header as RunHeader;
    this.header = header;
    this.storage = { storageScope: optionsOf(header).storageScope ?? "codex-home", storeRoot: storeRootOf(header) };
    this.guarded(() => {
      writeFiles(this.dir, {
        "script.workflow.js": this.script(),
        "manifest.json": {
          // A secret in the file is masked in the stored script, and must not come back by way of its definition.
          definition: header.masked?.includes("script") ? undefined : definition,
          args: header.args ? loadValue(runDir, header.args) : {},
          launch: header.options,
          storage: this.storage,
        },
      });
      this.tell({ type: "run_started" }, run.startedAt);
      this.flush();
    });
  }

  override stop(): void {
    clearInterval(this.timer);
  }

  protected get dir(): string {
    return join(this.storage.storeRoot, "runs", this.header.runId);
  }

  protected write(event: JournalEvent): void {
    const call = "index" in event ? this.run.calls[event.index - 1] : undefined;
    if (call) this.changed.set(call.description.key, call);
    const endsPhase = event.type === "phase" || (event.type === "run_ended" && event.status === "completed");
    if (endsPhase && this.openPhase) this.tell({ type: "phase_completed", phaseId: this.openPhase }, event.at);
    if (event.type === "phase") this.openPhase = event.title;
    const told = eventOf(event, this.run.calls);
    if (told) this.tell(told, event.at);
  }

  protected finish(ended: EndedRun): string | undefined {
    const files = reviewFiles(ended);
    writeFiles(this.dir, files);
    const finalReportPath = files["final.md"] ? join(this.dir, "final.md") : undefined;
    for (const call of this.run.calls) if (!call.result) this.changed.set(call.description.key, call);
    this.flush({
      status: RUN_STATUSES[ended.last.status],
      completedAt: isoTime(this.run.lastEventAt),
      finalReportPath,
      error: ended.last.error?.message,
    });
    return finalReportPath && `report: ${finalReportPath}`;
  }

  private tell(event: object, at: number): void {
    this.append("events.jsonl", [{ ...event, runId: this.header.runId, at: isoTime(at) }]);
  }

  private recordOf(phaseId: string, agent: AgentDefinition, isOver: boolean): ReturnType<typeof agentRecord> {
    const id = `${phaseId}:${agent.id}`;
    const call = this.changed.get(id);
    const record = (!call && this.records.get(id)) || agentRecord(this.runDir, phaseId, agent, call, isOver);
    if (this.header.masked?.includes("script")) record.prompt = "";
    this.records.set(id, record);
    if (call && record.status !== "pending")
      writeFiles(join(this.dir, "agents", folderName(id)), {
        "prompt.md": promptOf(this.runDir, call),
        "result.json": record.status === "running" ? undefined : record,
      });
    return record;
  }

  private flush(ending?: { status: string; completedAt?: string; finalReportPath?: string; error?: string }): void {
    const { run, header, definition } = this;
    const now = Date.now();
    if (!ending && run.lastEventAt < this.flushedAt && now - this.flushedAt < HEARTBEAT_MS) return;
    this.flushedAt = now;
    const agents = definition.phases.flatMap((phase) =>
      phase.agents.map((agent) => this.recordOf(phase.id, agent, ending !== undefined)),
    );
    // A prompt's file comes a moment after its call has started.
    for (const [key, call] of this.changed) if (call.status !== "running") this.changed.delete(key);
    const countsOf = (some: typeof agents) => {
      const count = (wanted: string): number => some.filter(({ status }) => status === wanted).length;
      return {
        totalAgents: some.length,
        completedAgents: count("completed"),
        failedAgents: count("failed"),
        runningAgents: count("running"),
      };
    };
    const phases = definition.phases.map(({ id, title }) => {
      const counts = countsOf(agents.filter(({ phaseId }) => phaseId === id));
      const open = !ending?.finalReportPath && id === run.phase ? (ending?.status ?? "running") : undefined;
      return {
        id,
        title,
        status: !run.phases.has(id) ? "pending" : (open ?? (counts.failedAgents ? "failed" : "completed")),
        ...counts,
      };
    });
    const sum = (field: "tokens" | "tools"): number => agents.reduce((total, agent) => total + agent[field], 0);
    const { name, version, description } = definition;
    this.replace("status.json", {
      ...{
        id: header.runId,
        name,
        version,
        description,
        workflowPath: header.file,
        cwd: header.workspace,
        ...this.storage,
      },
      ...{
        status: run.paused ? "paused" : "running",
        createdAt: isoTime(run.startedAt),
        startedAt: isoTime(run.startedAt),
      },
      ...{
        updatedAt: isoTime(now),
        heartbeatAt: isoTime(now),
        lastActivityAt: isoTime(run.lastEventAt),
        runnerPid: process.pid,
      },
      phases,
      agents,
      totals: { ...countsOf(agents), tokens: sum("tokens"), tools: sum("tools"), elapsedMs: now - run.startedAt },
      ...ending,
    });
  }
}
