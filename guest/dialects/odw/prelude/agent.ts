import type { Failure } from "../../../journal/events.js";
import type { Json, JsonObject } from "../../../support/json.js";
import type { CallFacts, LoadedScript, Position } from "../../../workflow/script/kernel.js";
import type { Routed } from "../routing.js";
import type { Base, OdwFailure } from "./base.js";

type Call = JsonObject & { id?: string; label?: string; structuredOutput?: { transport?: string } };

interface SharedAgent {
  id: string;
  inputSchema?: JsonObject & { properties?: JsonObject };
  agentPrompt?: string;
  run(input: unknown, runtime: object): unknown;
}

/** `agent()`, which resolves to an envelope also on failure. `settled` waits for the calls that nobody awaited. */
export function makeAgent(base: Base, moduleGlobals: object) {
  const { kernel, config, ask, run, coded, misuse, ambientOf } = base;
  const OUTCOMES: Record<string, [status: string, code: string]> = {
    timeout: ["timed_out", "PROCESS_TIMEOUT"],
    stopped: ["cancelled", "USER_CANCELLED"],
    skipped: ["skipped", "TASK_SKIPPED"],
    schema: ["failed", "SCHEMA_VALIDATION_FAILED"],
    native: ["failed", "STRUCTURED_OUTPUT_UNSUPPORTED"],
  };
  const outcomeOf = ({ code = "" }: Failure): [string, string] =>
    OUTCOMES[code] ?? ["failed", "PROVIDER_PROCESS_FAILED"];
  const errorOf = (failure: Failure): OdwFailure => ({
    name: OUTCOMES[failure.code ?? ""] ? "AgentError" : "ProviderProcessFailed",
    message: failure.message,
    code: outcomeOf(failure)[1],
  });
  const pending = new Set<Promise<unknown>>();
  const folders = new Map<string, number>();
  const failures: [Position, Failure][] = [];
  let anySucceeded = false;

  const uuid = (): string => {
    const digits = (): string =>
      Math.floor(kernel.read("random") * 2 ** 48)
        .toString(16)
        .padStart(12, "0");
    return (digits() + digits() + digits()).replace(/(.{8})(.{4})(.{3})(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
  };

  /** Ids may repeat, and hold anything. Each call gets a folder of its own all the same. */
  const artifactsOf = (id: string): JsonObject => {
    const name = id.replace(/[^\w.:-]|^\./g, "_").slice(0, 120);
    const count = (folders.get(name) ?? 0) + 1;
    folders.set(name, count);
    const dir = `agents/${name}${count > 1 ? `~${count}` : ""}`;
    return {
      dir,
      promptPath: `${dir}/prompt.txt`,
      stdoutPath: `${dir}/stdout.log`,
      stderrPath: `${dir}/stderr.log`,
      rawResultPath: `${dir}/raw-result.json`,
      normalizedResultPath: `${dir}/normalized-result.json`,
    };
  };

  /** Where a call stands. The rest of a script's metadata may hold anything, and so goes into no report. */
  const originOf = ({ metadata }: Call, here: Position): object => {
    const { pipeline, sharedAgentId } = ambientOf(here);
    const { pipelineLabel: label } = Object(metadata);
    const pipelineLabel = typeof label === "string" ? label.replace(/(?<=^.{256}).+/s, "...") : undefined;
    return { pipelineLabel, ...pipeline, sharedAgentId, sharedAgentSource: sharedAgentId && "registry" };
  };

  /** Tells of a call that failed before it could start, and gives its envelope. */
  const refused = (call: Call, id: string, here: Position, error: unknown): object => {
    const key = `${here.scope.path}/refused:${kernel.within(here, () => kernel.count("refused"))}`;
    const [artifacts, origin] = [artifactsOf(id), originOf(call, here)];
    const { label, provider, prompt } = call;
    kernel.note("agent.queued", { agentId: id, label, key, prompt, provider, origin, dir: artifacts.dir });
    const outcome = {
      ok: false,
      status: "failed",
      error: base.failureOf(error),
      stdout: "",
      stderr: "",
      exitCode: null,
    };
    const result = { ...outcome, id, label, provider, durationMs: 0, artifacts };
    kernel.note("agent.failed", { agentId: id, key, result });
    return result;
  };

  const direct = async (call: Call, here: Position): Promise<object> => {
    const { prompt, ...rest } = call;
    if (typeof prompt !== "string" || !prompt.trim()) misuse("agent(): the prompt must be text that is not blank");
    const { idFor, onCall, gates, stops } = ambientOf(here);
    const named = idFor?.(call) ?? call.id;
    const id = named ?? uuid();
    let routed: Routed;
    try {
      routed = ask({ what: "route", call: { ...rest, id } as object });
    } catch (error) {
      const { code = "" } = base.failureOf(error);
      const envelope = code.startsWith("THINKING_EFFORT_") && refused(call, id, here, error);
      if (!envelope || code !== "THINKING_EFFORT_CONFLICT") throw error;
      failures.push([here, base.failureOf(error)]);
      return envelope;
    }
    const { options, traits, maxAttempts, providerSelection, choices, process } = routed;
    const { label, metadata, schema, permissions = { mode: "default" } } = call;
    const key = `${here.scope.path}/agent:${kernel.count("agent key")}`;
    const artifacts = artifactsOf(id);
    onCall?.("agent", id);
    const origin = originOf(call, here);
    const transport = schema && (call.structuredOutput?.transport ?? "auto");
    kernel.note("agent.queued", {
      ...{
        agentId: id,
        isNamed: Boolean(named ?? label),
        label,
        key,
        prompt,
        schema,
        transport,
        permissions,
        origin,
        maxAttempts,
        cwd: call.cwd,
      },
      ...{ ...providerSelection, ...choices, dir: artifacts.dir },
    });

    let facts: Partial<CallFacts> = {};
    const onFacts = (known: CallFacts): void => {
      facts = known;
    };
    const start = (): Promise<unknown> => {
      if (base.isStopped(stops))
        return Promise.reject(coded("skipped", "the call was skipped, since its part of the workflow had stopped"));
      if (call.structuredOutput?.transport === "native")
        return Promise.reject(coded("native", 'the transport "native" is reserved: use "auto"'));
      const input = { prompt, options, traits } as JsonObject;
      return kernel.within(here, () =>
        kernel.call("agent", input, { label: named ?? label }, { id: { key }, onFacts }),
      );
    };
    let value: Json | undefined;
    let failure: Failure | undefined;
    try {
      value = (await gates.reduce((task, gate) => () => gate(task), start)()) as Json;
    } catch (error) {
      failure = base.failureOf(error);
    }

    if (!failure) anySucceeded = true;
    else if (here.scope.failedCall) failures.push([here, failure]);
    const status = failure ? outcomeOf(failure)[0] : "succeeded";
    const text = failure ? undefined : schema ? JSON.stringify(value) : `${value}`;
    const attempts = [...(facts.retried ?? []), failure].map((one, index) => ({
      attempt: index + 1,
      status: one ? outcomeOf(one)[0] : "succeeded",
      error: one && errorOf(one),
    }));
    const exhausted = status === "failed" && attempts.length === maxAttempts && attempts.length > 1;
    const last = failure && errorOf(failure);
    const gaveUp = {
      name: "AgentError",
      message: `all ${maxAttempts} attempts failed: ${last?.message}`,
      code: "RETRY_EXHAUSTED",
      cause: last,
    };
    const crashed = failure?.code === "crash";
    const envelope = kernel.copy(
      {
        ...{
          ok: !failure,
          status,
          id,
          label,
          provider: facts.provider ?? providerSelection.provider,
          model: facts.model,
        },
        ...{ text, json: schema ? value : undefined, error: exhausted ? gaveUp : last },
        stdout: process?.stdout ?? text ?? "",
        stderr: process?.stderr ?? (crashed ? failure?.message : ""),
        exitCode: crashed ? process?.exitCode || 1 : !failure || failure.code === "schema" ? 0 : null,
        ...{ durationMs: facts.durationMs ?? 0, permissions, metadata, providerSelection, artifacts },
        retry: maxAttempts && {
          ...{ enabled: true, exhausted, maxAttempts, attemptsStarted: attempts.length, finalAttempt: attempts.length },
          ...{ finalFailureReason: last?.code, attempts },
        },
      },
      "the envelope",
    ) as JsonObject;
    kernel.note(`agent.${failure ? status : "completed"}`, { agentId: id, key, result: envelope });
    if (config.settings.failFast && !run.aborted && (status === "failed" || status === "timed_out")) {
      run.failure = coded(
        status === "timed_out" ? "PROCESS_TIMEOUT" : "PROVIDER_PROCESS_FAILED",
        `the agent ${id} failed: ${last?.message}`,
      );
      base.abort(run, { ...here, scope: { ...here.scope, path: "root" } });
    }
    return envelope;
  };

  const render = ({ id, agentPrompt, inputSchema }: SharedAgent, values: Record<string, unknown> = {}): string => {
    const wrong = (reason: string): never => {
      throw coded("SHARED_AGENT_PROMPT_RENDER_FAILED", `the agentPrompt of ${id} ${reason}`);
    };
    if (typeof agentPrompt !== "string") return wrong("is missing");
    return agentPrompt.replace(/\{\{\s*([\w-]+)\s*\}\}|\{\{|\}\}/g, (found, name?: string) => {
      if (!name) return wrong(`has a stray ${found}`);
      if (!Object.hasOwn(inputSchema?.properties ?? {}, name))
        wrong(`uses "${name}", which is not in inputSchema.properties`);
      const value = values[name];
      if (value === undefined) return config.strictTemplates ? wrong(`was given no value for "${name}"`) : "";
      return typeof value === "string" ? value : JSON.stringify(value);
    });
  };

  const shared = async (call: Call, here: Position): Promise<unknown> => {
    const { name } = ask({ what: "find", type: "agent", name: `${call.definition}` });
    const { script, stops, pipeline } = ambientOf(here);
    const place = base.withAmbient(base.openNamed(here, `shared:${name}`), { sharedAgentId: name });
    const exported = {} as { value: SharedAgent };
    const globals = { ...moduleGlobals, __exported: exported, defineAgent: (given: unknown) => given };
    await kernel.within(place, () => kernel.include({ type: "agent", name }, globals, script as LoadedScript));
    const definition = exported.value;
    const problem = definition.inputSchema && ask({ what: "check", schema: definition.inputSchema, value: call });
    if (problem) {
      const why = `the input does not fit the shared agent ${name}: ${problem}`;
      const error = coded("SHARED_AGENT_CONTEXT_VALIDATION_FAILED", why);
      refused({ label: name }, call.id ?? name, place, error);
      throw error;
    }
    const runtime = {
      ...{
        runId: config.runId,
        cwd: config.cwd,
        artifactsDir: config.artifactsDir,
        pipeline,
        log: base.log,
        signal: base.signalOf(stops),
      },
      renderAgentPrompt: (values?: Record<string, unknown>) => render(definition, values),
      agent: async (given: unknown): Promise<unknown> => {
        const own: Call = base.plainObject(given, "what is passed to agent()");
        if (own.definition !== undefined) misuse("a shared agent cannot call another");
        return agent({ id: call.id, label: name, ...own });
      },
    };
    try {
      return await kernel.within(place, async () => definition.run(call, runtime));
    } catch (error) {
      const cause = base.failureOf(error);
      throw Object.assign(coded("SHARED_AGENT_RUNTIME_FAILED", `the shared agent ${name} failed: ${cause.message}`), {
        cause,
      });
    } finally {
      kernel.join(here, place);
    }
  };

  const agent = async (given: unknown): Promise<unknown> => {
    const call: Call = base.plainObject(given, "what is passed to agent()");
    const done = (call.definition === undefined ? direct : shared)(call, kernel.here());
    pending.add(done);
    return done.finally(() => pending.delete(done));
  };

  const settled = async (): Promise<void> => {
    while (pending.size > 0) await Promise.allSettled(pending);
    // A script is given each failure as an envelope, but none has dealt with a run in which no agent worked.
    if (!anySucceeded) for (const [place, { message }] of failures) kernel.branchFailed(place, message);
  };
  return { agent, settled };
}
