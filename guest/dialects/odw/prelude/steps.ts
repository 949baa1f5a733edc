import type { JsonObject } from "../../../support/json.js";
import type { Kernel, LoadedScript } from "../../../workflow/script/kernel.js";
import type { makeLoop, Round } from "../../loop-prelude.js";
import type { makeTool } from "../../tool-prelude.js";
import type { Base } from "./base.js";

type Thunk = () => unknown;
type RoundContext = Round & { signal: { aborted: boolean } };

/** `parallel`, `workflow`, `tool` and `loop`. The last two are the native ones, with this format's ids and records. */
export function makeSteps(base: Base, agent: unknown, nativeTool: typeof makeTool, nativeLoop: typeof makeLoop) {
  const { kernel, config, ask, coded, misuse, ambientOf, withAmbient } = base;
  const counts = { tool: 0, workflow: 0 };
  const toolIds = new Set<string>();
  const toolGate = base.gate(config.settings.toolConcurrency);
  const lenient: Kernel = {
    ...kernel,
    // Here a wrong argument is an error that the script can catch.
    fault: (error) => misuse(base.failureOf(error).message),
    call: (kind, input, naming) =>
      kind === "tool"
        ? kernel.call(
            kind,
            {
              ...input,
              onlyIfCacheable: true,
              file: ask({ what: "find", type: "tool", name: `${input.definition}` }).file,
            },
            { label: naming.label },
          )
        : kernel.call(kind, input, naming),
  };
  const [runTool, runLoop] = [nativeTool(lenient), nativeLoop(lenient)];

  const parallel = async (tasks: Thunk[] | Record<string, Thunk>, extra?: unknown): Promise<unknown> => {
    const entries = typeof tasks === "object" && tasks !== null ? Object.entries(tasks) : undefined;
    if (!entries?.every(([, task]) => typeof task === "function") || extra !== undefined)
      return misuse("parallel() takes one array or object of functions, as in parallel([() => agent({ … })])");
    const here = kernel.here();
    const whole = base.openNamed(here, "parallel");
    const values = await Promise.all(
      entries.map(([name, task]) => {
        const place = kernel.open(whole, name);
        return kernel.within(place, async () => task()).finally(() => kernel.join(here, place));
      }),
    );
    return Array.isArray(tasks) ? values : Object.fromEntries(entries.map(([name], index) => [name, values[index]]));
  };

  const workflow = async (given: unknown): Promise<unknown> => {
    const call = base.plainObject(given, "what is passed to workflow()");
    const { failureMode = "throw", metadata } = call;
    if (failureMode !== "throw" && failureMode !== "settled")
      misuse('workflow(): failureMode must be "throw" or "settled"');
    const args = base.plainObject(call.args ?? {}, "workflow(): args");
    const [timeoutMs, concurrency] = ["timeoutMs", "concurrency"].map((key) =>
      base.count(call[key], `workflow(): ${key}`),
    );
    const { name, inputSchema } = ask({ what: "find", type: "workflow", name: `${call.name}` });
    const here = kernel.here();
    const outer = ambientOf(here);
    const workflowInvocationId = `workflow-${++counts.workflow}`;
    const about = { workflowName: name, workflowInvocationId };
    const names = [...outer.names, name];
    const lineage = { parentWorkflowInvocationId: outer.invocationId, depth: outer.names.length };
    const place = withAmbient(base.openNamed(here, "child"), {
      names,
      invocationId: workflowInvocationId,
      gates: concurrency ? [...outer.gates, base.gate(concurrency)] : outer.gates,
    });
    const elapsed = base.stopwatch(place);
    outer.onCall?.("workflow", workflowInvocationId);
    kernel.note("workflow.invocation.started", {
      ...about,
      ...lineage,
      args,
      metadata,
    });

    let outcome: { status: string; output: unknown; error?: object };
    let thrown: unknown;
    try {
      if (outer.names.includes(name))
        throw coded("WORKFLOW_RECURSION_DETECTED", `a workflow cannot call itself: ${names.join(" -> ")}`);
      if (outer.names.length > config.settings.maxDepth)
        throw coded(
          "WORKFLOW_MAX_DEPTH_EXCEEDED",
          `child workflows are nested more than ${config.settings.maxDepth} deep`,
        );
      const problem = inputSchema && ask({ what: "check", schema: inputSchema, value: args });
      if (problem)
        throw coded("WORKFLOW_INPUT_VALIDATION_FAILED", `the args do not fit the workflow ${name}: ${problem}`);
      const output = await base.limited(place, timeoutMs, `the workflow ${name}`, () =>
        kernel.child({ type: "workflow", name }, args, outer.script as LoadedScript),
      );
      if (output === undefined)
        throw coded(
          "WORKFLOW_RESULT_SERIALIZATION_FAILED",
          `the workflow ${name} has no result: end it with export default`,
        );
      outcome = { status: "succeeded", output };
    } catch (error) {
      thrown = error;
      const failure = base.failureOf(error);
      const status = base.isStopped(outer.stops)
        ? "cancelled"
        : failure.code === "WORKFLOW_TIMEOUT"
          ? "timed_out"
          : "failed";
      outcome = { status, output: null, error: failure };
    }
    kernel.join(here, place);
    const result = { ...about, ...outcome, ...elapsed(), artifactPath: `workflows/${workflowInvocationId}` };
    kernel.note(`workflow.invocation.${outcome.error ? outcome.status : "completed"}`, { ...result, ...lineage });
    if (outcome.error && (failureMode === "throw" || outcome.status === "cancelled")) throw thrown;
    if (outcome.error) kernel.branchFailed(place, thrown, true);
    return failureMode === "throw" ? outcome.output : result;
  };

  const tool = async (given: unknown): Promise<unknown> => {
    try {
      JSON.stringify(given, (key, value) => (typeof value === "function" ? misuse(`${key} is a function`) : value));
    } catch (error) {
      throw coded("TOOL_SERIALIZATION_FAILED", `tool() takes only JSON: ${base.failureOf(error).message}`);
    }
    const call = base.plainObject(given, "what is passed to tool()");
    const { definition, args, metadata, failureMode = "throw" } = call;
    const id = `${call.id ?? `tool-${`${++counts.tool}`.padStart(4, "0")}-${definition}`}`;
    if (call.id !== undefined && !/^[\w-]+$/.test(id))
      misuse(`tool(): "${id}" cannot be an id: use letters, digits, _ and -`);
    if (toolIds.has(id)) misuse(`tool(): another call has the id "${id}"`);
    if (failureMode !== "throw" && failureMode !== "settled")
      misuse('tool(): failureMode must be "throw" or "settled"');
    toolIds.add(id);
    const here = kernel.here();
    ambientOf(here).onCall?.("tool", id);
    const elapsed = base.stopwatch(here);
    const about = {
      toolCallId: id,
      definition,
      definitionId: definition,
      label: call.label,
      metadata,
      workflowInvocationId: ambientOf(here).invocationId,
      artifactPath: `tools/${id}`,
      origin: ambientOf(here).round,
    };
    kernel.note("tool.queued", { ...about, args });
    const start = (): Promise<unknown> => {
      kernel.note("tool.started", about);
      return kernel.within(here, () => runTool({ ...call, id, failureMode: "settled" }));
    };
    const settled = (await toolGate(start)) as JsonObject & {
      error?: { code: string; message: string };
    };
    const { error, status } = settled;
    if (error && status === "cancelled") error.code = "TOOL_CANCELLED";
    const result = { ...elapsed(), ...settled, artifactPath: `tools/${id}` };
    kernel.note(`tool.${error ? status : "completed"}`, { ...about, ...result });
    if (error && failureMode === "throw") throw coded(error.code, error.message);
    // A script that looks at the failure itself gets the tool's own words.
    if (error) error.message = error.message.replace(`the tool ${definition} failed: `, "");
    return failureMode === "settled" ? result : settled.value;
  };

  const loop = async (input: NonNullable<Parameters<typeof runLoop>[0]>): Promise<unknown> => {
    const { options, run, initialState, label } = input ?? {};
    const { maxLoopRounds } = config.settings;
    if (Number(options?.maxRounds) > maxLoopRounds) misuse(`loop(): maxRounds can be at most ${maxLoopRounds}`);
    if (![undefined, "throw", "settled"].includes(options?.failureMode as string))
      misuse('loop(): failureMode must be "throw" or "settled"');
    if (typeof run !== "function") return misuse("loop(): run must be a function");
    const { maxRounds, failureMode = "throw", timeoutMs } = options ?? {};
    const workflowInvocationId = ambientOf(kernel.here()).invocationId;
    const about = { label, maxRounds, options: { maxRounds, failureMode, timeoutMs }, workflowInvocationId };
    try {
      JSON.stringify(initialState);
    } catch (cause) {
      const error = coded("WORKFLOW_INVALID_CALL", `loop(): initialState is not JSON: ${(cause as Error).message}`);
      const outcome = { status: "failed", roundsCompleted: 0, error: base.failureOf(error) };
      kernel.note("loop.failed", { ...about, ...outcome, loopId: label });
      throw error;
    }
    let thrown: unknown;
    let roundStop = { aborted: false };

    const playRound = async (state: unknown, given: object): Promise<unknown> => {
      const context = given as RoundContext;
      const { loopId, roundNumber, agentId } = context;
      if (roundNumber === 1) kernel.note("loop.started", { ...about, loopId, initialState });
      const round = {
        ...about,
        loopId,
        roundNumber,
        roundIndex: roundNumber - 1,
        roundId: `${loopId}:round-${roundNumber}`,
      };
      kernel.note("loop.round.started", { ...round, inputState: state });
      const here = kernel.here();
      const { stops: outerStops, invocationId } = ambientOf(here);
      roundStop = context.signal;
      const stops = [...outerStops, roundStop];
      const nestedCalls: Record<string, string[]> = { agents: [], workflows: [], tools: [] };
      let unnamed = 0;
      let toolIsBusy = false;
      const place = withAmbient(here, {
        stops,
        round: { kind: "loop-round", loopId, roundNumber },
        onCall: (kind, id) => void nestedCalls[`${kind}s`]?.push(id),
        idFor({ id, label: own }) {
          const inChild = ambientOf(kernel.here()).invocationId !== invocationId;
          if (id !== undefined) return inChild && !id.startsWith(`${round.roundId}:`) ? agentId(id) : id;
          return agentId(own && /^[\w.:-]+$/.test(own) ? own : `agent-${++unnamed}`);
        },
      });
      const oneTool = async (call: unknown): Promise<unknown> => {
        if (toolIsBusy) misuse("ctx.tool(): a round runs one tool at a time");
        toolIsBusy = true;
        return tool(call).finally(() => {
          toolIsBusy = false;
        });
      };
      const members = { signal: base.signalOf(stops), agent, workflow, tool: oneTool, log: base.log };
      try {
        const result = await kernel.within(place, async () => run(state, { ...context, ...members }));
        kernel.note("loop.round.completed", { ...round, status: "completed", result, nestedCalls });
        return result;
      } catch (error) {
        thrown = error;
        kernel.note("loop.round.failed", { ...round, status: "failed", error: base.failureOf(error), nestedCalls });
        throw error;
      }
    };

    const settles = options?.failureMode === "settled";
    const settled = (await runLoop(
      { ...input, run: playRound, options: { ...options, failureMode: "settled" } },
      () => ({}),
    )) as {
      status: string;
      loopId: string;
      finalState: unknown;
      error?: { code: string; message: string };
    };
    if (roundStop.aborted) base.abort(roundStop);
    const result = { ...settled, artifacts: { dir: `loops/${settled.loopId}` } };
    const { error, status } = result;
    kernel.note(`loop.${error ? status : "completed"}`, {
      ...about,
      ...result,
      artifactPath: result.artifacts.dir,
    });
    if (settles) return result;
    if (error) throw (status === "failed" && thrown) || coded(error.code, error.message);
    return result.finalState;
  };

  return { parallel, workflow, tool, loop };
}
