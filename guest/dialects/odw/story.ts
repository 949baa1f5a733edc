import { relative } from "node:path";
import { isAgentCall, type JournalEvent, loadValue, type RunHeader, type RunState } from "../../journal/index.js";
import type { Json, JsonObject } from "../../support/index.js";
import { optionsOf } from "../../workflow/index.js";
import { isoTime } from "../run-folder.js";
import { AgentTeller, errorOf, objectOf, type Told } from "./agent-events.js";

export interface OdwEvent {
  schemaVersion: "open-dynamic-workflow.event.v1";
  runId: string;
  sequence: number;
  timestamp?: string;
  type: string;
  payload: JsonObject;
}

const STATUSES = { completed: "succeeded", failed: "failed", aborted: "cancelled" };
/** The events by which things end, of the kinds that a report lists. */
const ENDING = /^(pipeline|workflow\.invocation|loop|tool)\.(completed|failed|timed_out|cancelled|max_rounds)$/;

const PREVIEW_LENGTH = 1000;

/** A value with its long texts cut, for an event. */
const previewOf = (value: Json): Json =>
  JSON.parse(JSON.stringify(value), (_key, part) =>
    typeof part === "string" && part.length > PREVIEW_LENGTH ? `${part.slice(0, PREVIEW_LENGTH)}... [TRUNCATED]` : part,
  );

/** A run as Open Dynamic Workflow tells it, made from the journal's events as they come. */
export class Story {
  /** The prelude's first note. Until that, there is nothing to tell. */
  resolved?: JsonObject;
  /** By the key of their calls. */
  readonly agents = new Map<Json | undefined, AgentTeller>();
  /** The one that the latest note was about. */
  lastAgent?: AgentTeller;
  /** Notes that are no events: the result, and the context as it ended. */
  readonly kept: Record<string, JsonObject | undefined> = {};
  /** By the id of each loop. Its event has only a preview. */
  readonly finalStates = new Map<Json | undefined, Json>();
  /** Where the tool whose result the script is being given got it. */
  private toolCache?: JsonObject;
  private readonly endings: Record<string, JsonObject[]> = {
    agent: [],
    pipeline: [],
    "workflow.invocation": [],
    loop: [],
    tool: [],
  };
  private readonly items = new Map<Json | undefined, Json[]>();
  private ending?: JournalEvent & { type: "run_ended" };
  private count = 0;
  private lastAt = 0;
  /** An agent's end is told once the script has seen it. What other calls do until then waits here, behind that agent. */
  private readonly held: (Told | AgentTeller)[] = [];

  constructor(
    private readonly runDir: string,
    private readonly run: RunState,
  ) {}

  take(event: JournalEvent): OdwEvent[] {
    // The run's folder is finished before its journal is, and the two must tell the same end.
    if (event.type !== "run_ended" && event.type !== "log") this.lastAt = event.at;
    const at = event.type === "run_ended" ? this.lastAt : event.at;
    return this.tell({ ...event, at }).map(([type, given]) => {
      const payload = given as JsonObject;
      this.endings[ENDING.exec(type)?.[1] ?? ""]?.push(payload);
      const { runId } = this.header;
      return {
        schemaVersion: "open-dynamic-workflow.event.v1",
        runId,
        sequence: ++this.count,
        timestamp: isoTime(at),
        type,
        payload,
      };
    });
  }

  get header(): RunHeader {
    return this.run.header as RunHeader;
  }

  /** The workflow, and how it was named. */
  get identity() {
    const { file = "", workspace } = this.header;
    const name = this.run.meta?.name;
    const requestedTarget = String(optionsOf(this.header).dialectOptions?.target ?? file);
    const targetKind = requestedTarget === name ? "workflow-name" : "workflow-file";
    return { name, file: relative(workspace, file), requestedTarget, targetKind };
  }

  report(): JsonObject {
    const { meta, startedAt, lastEventAt } = this.run;
    const { artifactsDir, settings, profile, meta: declared = meta } = this.resolved ?? {};
    const { status = "failed", error, at = lastEventAt } = this.ending ?? {};
    const { agent, pipeline, loop, tool, "workflow.invocation": workflows } = this.endings;
    return {
      schemaVersion: "open-dynamic-workflow.report.v1",
      runId: this.header.runId,
      status: STATUSES[status],
      meta: declared,
      workflow: this.identity,
      result: this.kept.result?.result,
      error: error && errorOf(error),
      agents: agent,
      pipelines: pipeline?.map(({ results: _results, ...summary }) => summary),
      workflows,
      loops: loop,
      tools: tool?.length ? tool : undefined,
      limitSummary: this.limitSummary(),
      profile,
      context: {
        rootFinalArtifact: "context/root-final.json",
        summaryArtifact: "context/summary.json",
      },
      concurrency: objectOf(settings).concurrency,
      startedAt: isoTime(startedAt),
      finishedAt: isoTime(at),
      durationMs: at - startedAt,
      artifactsDir,
      reportPath: artifactsDir && `${artifactsDir}/report.json`,
      eventsPath: artifactsDir && `${artifactsDir}/events.jsonl`,
    } as unknown as JsonObject;
  }

  private limitSummary(): object | undefined {
    const { maxAgentCalls } = objectOf(this.resolved?.settings);
    const agentCalls = this.run.calls.filter(isAgentCall).reduce((sum, call) => sum + call.attempts, 0);
    const exceeded = this.ending?.error?.code === "call-cap";
    return maxAgentCalls
      ? {
          limits: { maxAgentCalls },
          agentCalls,
          agentCallsStarted: agentCalls,
          exceeded,
          ...(exceeded && { exceededBy: "maxAgentCalls" }),
        }
      : undefined;
  }

  private root(): object {
    const { runId } = this.header;
    return {
      workflowInvocationId: runId,
      workflowName: this.run.meta?.name,
      depth: 0,
      startedAt: isoTime(this.run.startedAt),
      artifactPath: `workflows/${runId}`,
    };
  }

  private tell(event: JournalEvent): Told[] {
    if (event.type === "note") return this.noted(event.kind, objectOf(loadValue(this.runDir, event.value)));
    if (event.type === "run_ended") return this.ended(event);
    if (!this.resolved) return [];
    if (event.type === "phase") return [["phase.started", { name: event.title }]];
    if (event.type === "log")
      return event.level ? [["workflow.log", { message: event.message, level: event.level }]] : [];
    const call = "index" in event ? this.run.calls[event.index - 1] : undefined;
    if (call?.description.kind === "tool" && event.type === "call_reused") {
      this.toolCache = { hit: true, previousRunId: String(call.result?.origin.runId) };
      return [["tool.cache_hit", { label: call.description.label, sequence: call.index, ...this.toolCache }]];
    }
    const agent = call && this.agents.get(call.description.key);
    if (!call || !agent) return [];
    const told = agent.take(event, call);
    this.held.push(...told, ...(event.type === "call_ended" ? [agent] : []));
    return this.release();
  }

  /** What no longer waits. `told` takes the place of `agent`. */
  private release(agent?: AgentTeller, told: Told[] = []): Told[] {
    const place = agent ? this.held.indexOf(agent) : -1;
    if (place < 0) this.held.push(...told);
    else this.held.splice(place, 1, ...told);
    const next = this.held.findIndex((one) => !Array.isArray(one));
    return this.held.splice(0, next < 0 ? Infinity : next) as Told[];
  }

  private noted(kind: string, value: JsonObject): Told[] {
    if (kind === "workflow.resolved") return this.started(value);
    if (kind === "agent.queued") {
      const agent = new AgentTeller(value, this.header.workspace);
      this.agents.set(value.key, agent);
      this.lastAgent = agent;
      return agent.queued();
    }
    const agent = kind.startsWith("agent.") && this.agents.get(value.key);
    if (agent) {
      this.lastAgent = agent;
      const told = agent.ended(kind, objectOf(value.result));
      this.endings.agent?.push(agent.result ?? {});
      return this.release(agent, told);
    }
    if (kind.startsWith("tool.") && ENDING.test(kind)) {
      const cache = this.toolCache;
      this.toolCache = undefined;
      return [[kind, { ...value, cache }]];
    }
    if (kind.startsWith("loop.") && value.finalState !== undefined) {
      const { finalState, ...rest } = value;
      this.finalStates.set(value.loopId, finalState);
      return [[kind, { ...rest, statePreview: previewOf(finalState) }]];
    }
    if (!kind.includes(".")) this.kept[kind] = value;
    if (!kind.startsWith("pipeline.")) return kind.includes(".") ? [[kind, value]] : [];
    const results = this.items.get(value.pipelineId) ?? [];
    this.items.set(value.pipelineId, results);
    if (value.result) results.push(value.result);
    return [[kind, ENDING.test(kind) ? { ...value, results } : { ...objectOf(value.result), ...value }]];
  }

  private started(resolved: JsonObject): Told[] {
    this.resolved = resolved;
    const { meta, artifactsDir, profile } = resolved;
    const { name, file, ...target } = this.identity;
    const discoverySource = target.targetKind === "workflow-name" ? "list-discovery" : "file-path";
    const { file: workflowFile, workspace: cwd } = this.header;
    return [
      ...(profile ? [["profile.resolved", { profile }] as Told] : []),
      [
        "workflow.resolved",
        { ...target, workflowName: name, workflowFile, workflowFileRelative: file, discoverySource },
      ],
      ["workflow.started", { meta, cwd, artifactsDir }],
      ["workflow.invocation.started", this.root()],
    ];
  }

  private ended(event: JournalEvent & { type: "run_ended" }): Told[] {
    this.ending = event;
    const how = event.status === "aborted" ? "cancelled" : event.status;
    const { result } = this.kept.result ?? {};
    const outcome = {
      status: STATUSES[event.status],
      durationMs: event.at - this.run.startedAt,
      error: event.error && errorOf(event.error),
    };
    const late = event.error?.code === "WORKFLOW_TIMEOUT" && { status: "timed_out" };
    const root: Told = [
      `workflow.invocation.${late ? late.status : how}`,
      { ...this.root(), ...outcome, ...late, output: result, finishedAt: isoTime(event.at) },
    ];
    for (const { about, call, result: seen } of this.agents.values())
      if (!seen && (call?.attempts || event.error?.code !== "call-cap"))
        this.endings.agent?.push({
          ...about,
          id: String(about.agentId),
          ok: false,
          status: late ? late.status : "cancelled",
        });
    return [
      ...this.held.splice(0).filter((one) => Array.isArray(one)),
      ...(this.resolved ? [root] : []),
      [`workflow.${how}`, { ...outcome, result, limitSummary: this.limitSummary() }],
    ];
  }
}
