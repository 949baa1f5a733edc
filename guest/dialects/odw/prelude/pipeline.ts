import type { Position } from "../../../workflow/script/kernel.js";
import type { inLanes } from "../../lanes.js";
import type { Base, Gate, OdwFailure } from "./base.js";

interface Stage {
  name: string;
  run(input: unknown, context: object): unknown;
  concurrency?: number;
  timeoutMs?: number;
}

interface Options {
  strategy?: string;
  concurrency?: number;
  stageConcurrency?: Record<string, number>;
  preserveOrder?: boolean;
  failFast?: boolean;
  label?: string;
}

interface Item {
  index: number;
  value: unknown;
  /** Where its latest stage ran. */
  place: Position;
  stages: object[];
  elapsed?: ReturnType<Base["stopwatch"]>;
  ending?: { status: string; failedStage?: string; error: OdwFailure };
}

export function makePipeline(base: Base, agent: unknown, lanes: typeof inLanes) {
  const { kernel, config, misuse, ambientOf } = base;
  const OPTIONS = ["strategy", "concurrency", "stageConcurrency", "preserveOrder", "failFast", "label"];
  let count = 0;

  const check = (items: unknown, stages: Stage[], options: Options): void => {
    if (!Array.isArray(items)) misuse("pipeline(): the items must be an array");
    if (!Array.isArray(stages) || stages.length === 0)
      misuse("pipeline() needs an array of stages, each { name, run }");
    const names = stages.map((stage) => stage?.name);
    stages.forEach((stage, index) => {
      const name = names[index];
      if (
        typeof name !== "string" ||
        !/^[\w.:-]{1,128}$/.test(name) ||
        name.includes("..") ||
        typeof stage.run !== "function"
      )
        misuse(`pipeline(): stage ${index} needs a run function, and a name of letters, digits and _ . : -`);
      if (names.indexOf(name as string) < index) misuse(`pipeline(): two stages have the name "${name}"`);
      base.count(stage.concurrency, `pipeline(): the concurrency of ${name}`);
      base.count(stage.timeoutMs, `pipeline(): the timeoutMs of ${name}`);
    });
    for (const key of Object.keys(options)) if (!OPTIONS.includes(key)) misuse(`pipeline() has no option "${key}"`);
    if (![undefined, "item-streaming", "stage-barrier"].includes(options.strategy))
      misuse('pipeline(): strategy must be "item-streaming" or "stage-barrier"');
    base.count(options.concurrency, "pipeline(): concurrency");
    for (const [name, limit] of Object.entries(options.stageConcurrency ?? {})) {
      if (!names.includes(name)) misuse(`pipeline(): stageConcurrency names "${name}", which is no stage`);
      base.count(limit, `pipeline(): the stageConcurrency of ${name}`);
    }
  };

  return async (inputs: unknown[], stages: Stage[], options: Options = {}): Promise<object[]> => {
    check(inputs, stages, options);
    const { strategy = "item-streaming", concurrency = Infinity, stageConcurrency = {}, label } = options;
    const here = kernel.here();
    const outer = ambientOf(here);
    const stop = { aborted: false };
    const whole = base.withAmbient(base.openNamed(here, "pipeline"), { stops: [...outer.stops, stop] });
    const pipelineId = `pipeline-${++count}`;
    const elapsed = base.stopwatch(whole);
    const cancelled = { name: "Error", code: "WORKFLOW_CANCELLED", message: "the pipeline was cancelled" };
    const isCancelled = (): boolean => stop.aborted || outer.stops.some(({ aborted }) => aborted);
    const gates = stages.map(({ name, concurrency: own = Infinity }) =>
      base.gate(
        Math.min(own, concurrency, Object.hasOwn(stageConcurrency, name) ? Number(stageConcurrency[name]) : Infinity),
      ),
    );
    const items = inputs.map((value, index): Item => ({ index, value, place: whole, stages: [] }));
    const finished: { itemIndex: number; status: string }[] = [];
    kernel.note("pipeline.started", {
      pipelineId,
      label,
      strategy,
      itemCount: items.length,
      stages: stages.map(({ name }) => name),
    });

    const runStage = async (item: Item, stageIndex: number): Promise<void> => {
      const stage = stages[stageIndex] as Stage;
      const about = { pipelineId, itemIndex: item.index, stageIndex, stageName: stage.name };
      const agentId = (suffix?: unknown): string =>
        `${pipelineId}-item-${item.index}-${stage.name}${suffix === undefined ? "" : `-${suffix}`}`;
      const childAgentIds: string[] = [];
      let unnamed = 0;
      item.place = base.withAmbient(kernel.open(whole, `item:${item.index}:stage:${stage.name}`, item.place), {
        pipeline: about,
        idFor: ({ id }) => id ?? agentId(++unnamed),
        onCall(kind, id) {
          if (kind === "agent") childAgentIds.push(id);
          outer.onCall?.(kind, id);
        },
      });
      if (!item.elapsed) kernel.note("pipeline.item.started", { pipelineId, itemIndex: item.index });
      item.elapsed ??= base.stopwatch(item.place);
      const timed = base.stopwatch(item.place);
      if (isCancelled()) item.ending ??= { status: "cancelled", error: cancelled };
      let outcome: { status: string; value?: unknown; error?: OdwFailure } = { status: "skipped" };
      if (!item.ending) {
        kernel.note("pipeline.stage.started", about);
        const { runId, artifactsDir } = config;
        const context = { ...about, runId, artifactsDir, agent, agentId, log: base.log, sleep: base.sleep };
        try {
          const value = await base.limited(item.place, stage.timeoutMs, `the stage ${stage.name}`, (signal) =>
            stage.run(item.value, { ...context, signal }),
          );
          item.value = value;
          outcome = { status: "succeeded", value };
        } catch (thrown) {
          const error = base.failureOf(thrown);
          outcome = { status: error.code === "WORKFLOW_TIMEOUT" ? "timed_out" : "failed", error };
          if (!isCancelled()) kernel.branchFailed(item.place, thrown);
        }
        if (isCancelled()) outcome = { status: "cancelled", error: cancelled };
        if (outcome.error) item.ending = { status: outcome.status, failedStage: stage.name, error: outcome.error };
        if (outcome.error && options.failFast && !stop.aborted) base.abort(stop, whole);
      }
      const record = { stageName: stage.name, stageIndex, ...outcome, ...timed(), childAgentIds };
      item.stages.push(record);
      if (outcome.status !== "skipped")
        kernel.note(`pipeline.stage.${outcome.error ? "failed" : "completed"}`, {
          ...about,
          ...record,
          value: undefined,
        });
      if (stageIndex < stages.length - 1) return;

      const result = {
        itemIndex: item.index,
        ...(item.ending ?? { status: "succeeded", value: item.value }),
        ...item.elapsed(),
        stages: item.stages,
      };
      finished.push(result);
      kernel.note(`pipeline.item.${item.ending ? "failed" : "completed"}`, {
        pipelineId,
        itemIndex: item.index,
        result,
      });
    };
    const advance = (item: Item, stageIndex: number): Promise<void> =>
      item.ending ? runStage(item, stageIndex) : (gates[stageIndex] as Gate)(() => runStage(item, stageIndex));

    if (strategy === "stage-barrier") {
      for (const stageIndex of stages.keys()) {
        await Promise.all(items.map((item) => advance(item, stageIndex)));
        // Past a barrier, every item comes after what any of them wrote.
        for (const item of items) kernel.join(whole, item.place);
        for (const item of items) kernel.join(item.place, whole);
      }
    } else {
      const journey = (item: Item) => async (): Promise<void> => {
        for (const stageIndex of stages.keys()) await advance(item, stageIndex);
      };
      await lanes(items.map(journey), concurrency);
    }
    for (const item of items) kernel.join(here, item.place);

    const succeededCount = finished.filter(({ status }) => status === "succeeded").length;
    const status = succeededCount === items.length ? "succeeded" : "failed";
    const counts = { itemCount: items.length, succeededCount, failedCount: items.length - succeededCount };
    kernel.note(`pipeline.${status === "failed" ? status : "completed"}`, {
      pipelineId,
      label,
      strategy,
      status,
      ...counts,
      stageNames: stages.map(({ name }) => name),
      artifactPath: `pipelines/${pipelineId}/pipeline.json`,
      ...elapsed(),
    });
    return options.preserveOrder === false && strategy !== "stage-barrier"
      ? finished
      : finished.sort((a, b) => a.itemIndex - b.itemIndex);
  };
}
