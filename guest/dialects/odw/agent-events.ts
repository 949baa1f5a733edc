// The events of one agent call, as Open Dynamic Workflow has them.

import { resolve } from "node:path";
import type { CallState, Failure, JournalEvent } from "../../journal/index.js";
import { isObject, type Json, type JsonObject } from "../../support/index.js";
export type Told = [type: string, payload: object];

export const objectOf = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});

const CODES: Record<string, string> = { "call-cap": "RUN_LIMIT_EXCEEDED", aborted: "USER_CANCELLED" };

export const errorOf = ({ name = "Error", message, code, stack }: Failure): JsonObject =>
  ({ name, message, code: CODES[code ?? ""] ?? code, stack }) as JsonObject;

export class AgentTeller {
  /** What each of its events says. */
  readonly about: JsonObject;
  readonly artifacts: JsonObject;
  /** The envelope that the script got, with what only reports say. */
  result?: JsonObject;
  private attempt = 0;
  /** The call that it came to, once it has started. */
  call?: CallState;
  private cache?: JsonObject;
  private hasStreamed = false;

  /** `asked` is the prelude's note of the call. */
  constructor(
    readonly asked: JsonObject,
    workspace: string,
  ) {
    const { agentId, label, provider, model, permissions, origin, cwd = ".", dir, schema } = asked;
    const { thinkingEffort, modelResolutionSource, thinkingEffortResolutionSource } = asked;
    const metadata = { ...objectOf(origin), thinkingEffort, modelResolutionSource, thinkingEffortResolutionSource };
    this.about = {
      agentId,
      label,
      provider,
      model,
      permissions,
      metadata,
      cwd: resolve(workspace, String(cwd)),
    } as JsonObject;
    const files = {
      prompt: "prompt.txt",
      stdout: "stdout.log",
      stderr: "stderr.log",
      rawResult: "raw-result.json",
      normalizedResult: "normalized-result.json",
      permissions: "permissions.json",
      metadata: "metadata.json",
      ...(schema && { schema: "schema.json" }),
    };
    this.artifacts = {
      dir,
      ...Object.fromEntries(Object.entries(files).map(([name, file]) => [`${name}Path`, `${dir}/${file}`])),
    } as JsonObject;
  }

  queued(): Told[] {
    const { providerAlias, providerAliasChain, requestedProvider, requestedProviderSource } = this.asked;
    const alias = { ...this.about, providerAlias, providerAliasChain, requestedProvider, requestedProviderSource };
    return [...(providerAlias ? [["agent.provider-alias-resolved", alias] as Told] : []), ["agent.queued", this.about]];
  }

  take(event: JournalEvent, call: CallState): Told[] {
    const { about, artifacts, asked } = this;
    this.call = call;
    switch (event.type) {
      case "call_started": {
        this.attempt = call.attempts;
        const command: Told = [
          "agent.verbose.command",
          { ...about, prompt: asked.prompt, thinkingEffort: asked.thinkingEffort, artifacts },
        ];
        return [
          ...(this.attempt === 1 ? [["agent.started", about] as Told] : []),
          ...this.ofAttempt("started", { artifacts }),
          command,
        ];
      }
      case "call_activity":
        this.hasStreamed = true;
        return [["agent.output", { agentId: about.agentId, stream: "stdout", data: event.activity.text }]];
      case "call_retrying": {
        const why = { error: errorOf(event.error), failureReason: event.error.code };
        const next = {
          ...about,
          ...why,
          failedAttempt: this.attempt,
          nextAttempt: this.attempt + 1,
          maxAttempts: asked.maxAttempts,
        };
        return [
          ...this.ofAttempt("failed", { ...why, status: "failed", retryable: true }),
          ["agent.retry.scheduled", next],
        ];
      }
      case "call_reused": {
        const from = { previousRunId: call.result?.origin.runId, previousAgentId: about.agentId } as JsonObject;
        this.cache = { hit: true, callId: String(about.agentId), ...from };
        return [["agent.cache_hit", { ...about, artifacts, callId: about.agentId, sequence: call.index, ...from }]];
      }
      default:
        return [];
    }
  }

  ended(type: string, envelope: JsonObject): Told[] {
    const { about } = this;
    const { status, ok, error, exitCode, durationMs, stdout, stderr, retry } = envelope;
    const isMisfit = objectOf(error).code === "SCHEMA_VALIDATION_FAILED";
    const artifacts = {
      ...this.artifacts,
      ...(isMisfit && { validationErrorPath: `${this.artifacts.dir}/validation-error.json` }),
    };
    const { requestedProvider, requestedProviderSource, providerAlias, providerAliasChain } = this.asked;
    const selection = {
      requestedProvider,
      requestedProviderSource,
      providerAlias,
      providerAliasChain,
      resolvedProvider: about.provider,
    };
    this.result = {
      ...envelope,
      status: status === "cancelled" && this.attempt === 0 ? "skipped" : status,
      artifacts,
      metadata: about.metadata,
      cache: this.cache,
      providerSelection: {
        ...objectOf(envelope.providerSelection),
        selection,
        resolvedExecution: { model: about.model, thinkingEffort: this.asked.thinkingEffort },
      },
    } as JsonObject;
    if (this.cache) return [];
    const outcome = { ...about, status, exitCode, durationMs, error, artifacts };
    const streams = Object.entries(this.hasStreamed ? { stderr } : { stdout, stderr }).filter(([, data]) => data);
    const ran: Told[] = [
      ...streams.map(([stream, data]): Told => ["agent.output", { agentId: about.agentId, stream, data }]),
      ["agent.verbose.result", { ...outcome, stdout, stderr, normalized: envelope.json ?? envelope.text }],
      ...this.ofAttempt(ok ? "completed" : "failed", { ...outcome, retryable: false }),
      ...(objectOf(retry).exhausted
        ? [["agent.retry.exhausted", { ...about, ...objectOf(retry), error }] as Told]
        : []),
    ];
    return [...(this.attempt > 0 ? ran : []), [type, outcome]];
  }

  /** Only a call that may be retried has these. */
  private ofAttempt(how: string, more: object): Told[] {
    const { maxAttempts } = this.asked;
    return maxAttempts
      ? [[`agent.attempt.${how}`, { ...this.about, attempt: this.attempt, maxAttempts, ...more }]]
      : [];
  }
}
