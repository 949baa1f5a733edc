import type { JsonObject } from "../../../support/json.js";
import type { ScriptRunner } from "../../../workflow/script/kernel.js";
import type { Base } from "./base.js";
import type { makeContext } from "./context.js";

interface Parts {
  /** The globals that are the same for every script of a run. */
  globals: object;
  context: ReturnType<typeof makeContext>;
  /** Resolves when no agent call is under way. */
  settled(): Promise<void>;
}

/** Runs one workflow, the first or a child. */
export function makeRunner(base: Base, { globals, context, settled }: Parts): ScriptRunner {
  const { kernel, config, run, misuse, ambientOf } = base;
  const { runId, cwd, artifactsDir, settings } = config;
  const frozen = <T>(value: T): T => {
    if (typeof value === "object" && value !== null) Object.values(Object.freeze(value)).forEach(frozen);
    return value;
  };
  const timers = new Map<number, () => void>();
  const timing = {
    setTimeout(fn: (...given: unknown[]) => void, ms: unknown, ...given: unknown[]): number {
      timers.set(
        timers.size + 1,
        kernel.timer(Math.max(Number(ms) || 0, 0), () => fn(...given)),
      );
      return timers.size;
    },
    clearTimeout: (id: number): void => timers.get(id)?.(),
  };

  return async (body, given, script) => {
    const here = kernel.here();
    const isRoot = here.scope.depth === 0;
    const args = frozen({ ...(isRoot && config.args), ...base.plainObject(given ?? {}, "args") });
    const outer = ambientOf(here);
    const place = base.withAmbient(here, {
      script,
      ...(outer.names.length === 0 && { names: [script.meta.name], invocationId: runId }),
    });
    let phaseName: string | undefined;
    const endPhase = (): void => void (phaseName && kernel.note("phase.completed", { name: phaseName }));
    const phase = (name: unknown): void => {
      if (typeof name !== "string" || !name.trim()) misuse("phase(): the name must be text that is not blank");
      endPhase();
      phaseName = `${name}`;
      kernel.phase(phaseName);
      place.phase = phaseName;
      kernel.here().phase = phaseName;
    };
    const exported: { value?: unknown; begin(meta: JsonObject): void } = {
      begin(meta) {
        if (!isRoot) return;
        base.ask({ what: "start" });
        const { profile, profileValues, configPath, aliases } = config;
        kernel.note("workflow.resolved", {
          meta,
          artifactsDir,
          settings,
          args,
          profile,
          profileValues,
          configPath,
          aliases,
        });
      },
    };
    const play = async (): Promise<unknown> => {
      const signal = base.signalOf(outer.stops);
      const own = { __exported: exported, args, phase, context, runId, cwd, artifactsDir, signal, log: base.log };
      await kernel.within(place, () => body({ ...globals, ...timing, ...own }));
      const { value } = exported;
      const result = await kernel.within(place, async () => (typeof value === "function" ? value() : value));
      endPhase();
      return result;
    };
    if (!isRoot) return play();

    const whole = async (): Promise<unknown> => {
      const result = await play();
      await settled();
      kernel.note("result", { result: kernel.copy(result, "the workflow's result") });
      if (run.failure) throw run.failure;
      return result;
    };
    return base
      .limited(here, settings.timeoutMs, "the run", whole)
      .finally(() => kernel.note("context", context.snapshot({ metadata: true })));
  };
}
