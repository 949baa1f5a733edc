import type { Failure, JournalEvent, RunHeader } from "../../journal/events.js";
import type { RunState } from "../../journal/fold.js";
import { loadValue } from "../../journal/values.js";
import { isObject, type Json, type JsonObject } from "../../support/json.js";
import { isoTime } from "../ended-run.js";

export interface OdwEvent {
  schemaVersion: "open-dynamic-workflow.event.v1";
  runId: string;
  sequence: number;
  timestamp?: string;
  type: string;
  payload: JsonObject;
}

const STATUSES = { completed: "succeeded", failed: "failed", aborted: "cancelled" };
const CODES: Record<string, string> = { "call-cap": "RUN_LIMIT_EXCEEDED", aborted: "USER_CANCELLED" };

export const errorOf = ({ name = "Error", message, code, stack }: Failure): JsonObject =>
  ({ name, message, code: CODES[code ?? ""] ?? code, stack }) as JsonObject;

/** A run as Open Dynamic Workflow tells it, made from the journal's events as they come. */
export class Story {
  readonly events: OdwEvent[] = [];
  /** Notes that are no events: the result, and the context as it ended. */
  private readonly kept: Record<string, JsonObject | undefined> = {};
  private readonly agentIds = new Map<Json | undefined, Json | undefined>();
  private ending?: JournalEvent & { type: "run_ended" };

  constructor(
    private readonly runDir: string,
    private readonly run: RunState,
  ) {}

  take(event: JournalEvent): OdwEvent | undefined {
    const [type, payload] = this.tell(event) ?? [];
    if (!type) return undefined;
    const told: OdwEvent = {
      schemaVersion: "open-dynamic-workflow.event.v1",
      runId: this.run.header?.runId ?? "",
      sequence: this.events.length + 1,
      timestamp: isoTime(event.at),
      type,
      payload: payload as JsonObject,
    };
    this.events.push(told);
    return told;
  }

  payloads(type: RegExp): JsonObject[] {
    return this.events.filter((event) => type.test(event.type)).map(({ payload }) => payload);
  }

  /** The payloads of the events by which things of one kind ended. */
  ended(kind: string): JsonObject[] {
    return this.payloads(new RegExp(`^${kind}\\.(completed|failed|timed_out|cancelled|skipped)$`));
  }

  report(): JsonObject {
    const { header, meta, startedAt, calls } = this.run;
    const [resolved = {}] = this.payloads(/^workflow\.resolved$/);
    const { artifactsDir } = resolved;
    const { concurrency, profile, maxAgentCalls } = isObject(resolved.settings)
      ? resolved.settings
      : ({} as JsonObject);
    const { runId, file } = header as RunHeader;
    const { status = "failed", error, at = this.run.lastEventAt } = this.ending ?? {};
    const tools = this.ended("tool");
    const agentCallsStarted = calls
      .filter(({ description }) => description.kind === "agent")
      .reduce((sum, call) => sum + call.attempts, 0);
    return {
      schemaVersion: "open-dynamic-workflow.report.v1",
      runId,
      status: STATUSES[status],
      meta: resolved.meta ?? meta,
      workflow: { name: meta?.name, file },
      result: this.kept.result?.result,
      error: error && errorOf(error),
      agents: this.ended("agent").map(({ result }) => result),
      pipelines: this.ended("pipeline"),
      workflows: this.ended("workflow\\.invocation"),
      loops: this.ended("loop"),
      tools: tools.length > 0 ? tools : undefined,
      limitSummary: maxAgentCalls && {
        limits: { maxAgentCalls },
        agentCallsStarted,
        exceeded: error?.code === "call-cap",
      },
      profile: profile && { name: profile },
      context: this.kept.context ?? { values: {} },
      concurrency,
      startedAt: isoTime(startedAt),
      finishedAt: isoTime(at),
      durationMs: at - startedAt,
      artifactsDir,
      reportPath: artifactsDir && `${artifactsDir}/report.json`,
      eventsPath: artifactsDir && `${artifactsDir}/events.jsonl`,
    } as JsonObject;
  }

  private tell(event: JournalEvent): [type: string, payload: object] | undefined {
    const call = "index" in event ? this.run.calls[event.index - 1] : undefined;
    const agentId = this.agentIds.get(call?.description.key);
    if (call && !agentId) return undefined;
    switch (event.type) {
      case "note": {
        const value = loadValue(this.runDir, event.value);
        if (!isObject(value)) return undefined;
        if (event.kind === "agent.queued") this.agentIds.set(value.key, value.agentId);
        if (event.kind === "result" || event.kind === "context") this.kept[event.kind] = value;
        return event.kind.includes(".") ? [event.kind, value] : undefined;
      }
      case "script_loaded":
        return ["workflow.started", { meta: event.meta }];
      case "phase":
        return ["phase.started", { name: event.title }];
      case "log":
        return event.level && ["workflow.log", { message: event.message, level: event.level }];
      case "call_started":
        return ["agent.started", { agentId, provider: call?.description.provider, model: call?.description.model }];
      case "call_activity":
        return ["agent.output", { agentId, stream: "stdout", data: event.activity.text }];
      case "call_retrying":
        return ["agent.retry.scheduled", { agentId, error: errorOf(event.error) }];
      case "call_reused":
        return ["agent.cache_hit", { agentId, previousRunId: call?.result?.origin.runId }];
      case "run_ended": {
        this.ending = event;
        const payload = {
          status: STATUSES[event.status],
          durationMs: event.at - this.run.startedAt,
          error: event.error && errorOf(event.error),
        };
        return [`workflow.${event.status === "aborted" ? "cancelled" : event.status}`, payload];
      }
      default:
        return undefined;
    }
  }
}
