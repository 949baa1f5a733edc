import type { Json, JsonObject } from "../../../support/json.js";
import type { Kernel, LoadedScript, Position } from "../../../workflow/script/kernel.js";
import type { Ask } from "../answers.js";
import type { Settings } from "../project.js";

// Each function in this folder is sent into QuickJS as its own text, and can use nothing outside itself. Their own
// `await`s do not restore the scope, so they hold on to their place and go back to it with `within`.

export type OdwConfig = {
  settings: Settings;
  runId: string;
  cwd: string;
  artifactsDir: string;
  /** The profile's. */
  args: JsonObject;
  context: JsonObject;
  strictTemplates: boolean;
  /** These four are only recorded. */
  profile?: object;
  profileValues?: object;
  configPath?: string;
  aliases: object;
};

export type Gate = <T>(task: () => Promise<T>) => Promise<T>;

/** What code knows from where it stands. */
export interface Ambient {
  script?: LoadedScript;
  invocationId?: string;
  /** The workflows that it is inside. */
  names: string[];
  /** Put before every path of `context`. */
  prefix: string;
  /** Whatever can cancel it. */
  stops: { aborted: boolean }[];
  gates: Gate[];
  /** Gives an agent call its id. */
  idFor?(call: { id?: string; label?: string }): string | undefined;
  /** Told of each call, by kind and id. */
  onCall?(kind: string, id: string): void;
  /** The round of a loop that it is in. */
  round?: object;
  pipeline?: object;
  sharedAgentId?: string;
}

export interface OdwFailure {
  name: string;
  message: string;
  code?: string;
  cause?: OdwFailure;
}

export type Base = ReturnType<typeof makeBase>;

export function makeBase(kernel: Kernel, config: OdwConfig, ask: Ask) {
  const NOWHERE: Ambient = { names: [], prefix: "", stops: [], gates: [] };
  const ambientOf = (place: Position): Ambient => (place.ambient as Ambient | undefined) ?? NOWHERE;
  const withAmbient = (place: Position, more: Partial<Ambient>): Position => ({
    ...place,
    ambient: { ...ambientOf(place), ...more },
  });
  const coded = (code: string, message: string): Error => Object.assign(new Error(message), { code });
  const misuse = (message: string): never => {
    throw coded("INVALID_DSL_CALL", message);
  };
  /** With `failFast`, the first agent that failed. */
  const run: { aborted: boolean; failure?: Error } = { aborted: false };
  let watchers: { stops: Ambient["stops"]; listener: (event: object) => void }[] = [];
  const isStopped = (stops: Ambient["stops"]): boolean => run.aborted || stops.some(({ aborted }) => aborted);

  const base = {
    kernel,
    config,
    ask,
    run,
    ambientOf,
    withAmbient,
    coded,
    misuse,
    isStopped,
    /** A scope of its own below `parent`. A second one of a kind is numbered. */
    openNamed(parent: Position, kind: string): Position {
      const count = kernel.within(parent, () => kernel.count(kind));
      return kernel.open(parent, count === 0 ? kind : `${kind}#${count + 1}`);
    },
    failureOf(error: unknown): OdwFailure {
      const { name = "Error", message = `${error}`, code } = Object(error);
      return { name, message, code };
    },
    plainObject(value: unknown, what: string): JsonObject {
      if (typeof value !== "object" || value === null || Array.isArray(value)) misuse(`${what} must be an object`);
      return kernel.copy(value, what) as JsonObject;
    },
    count(value: unknown, what: string): number | undefined {
      if (value !== undefined && !(Number.isInteger(value) && Number(value) > 0))
        misuse(`${what} must be a whole number from 1`);
      return value as number | undefined;
    },
    /** Starts a stopwatch on the recorded clock, so that times which go into a prompt are the same on a resume. */
    stopwatch(place: Position): () => { startedAt: string; finishedAt: string; durationMs: number } {
      const now = (): number => kernel.within(place, () => kernel.read("clock"));
      const start = now();
      return () => {
        const end = now();
        return {
          startedAt: new Date(start).toISOString(),
          finishedAt: new Date(end).toISOString(),
          durationMs: end - start,
        };
      };
    },
    gate(limit: number): Gate {
      const waiting: (() => void)[] = [];
      let free = limit;
      return async (task) => {
        if (free-- <= 0) await new Promise<void>((enter) => waiting.push(enter));
        try {
          return await task();
        } finally {
          free++;
          waiting.shift()?.();
        }
      };
    },
    /** Cancels the calls below a place, and tells the signals that depend on `stop`. */
    abort(stop: { aborted: boolean }, place?: Position): void {
      stop.aborted = true;
      if (place) kernel.cancel(place);
      const due = watchers.filter(({ stops }) => isStopped(stops));
      watchers = watchers.filter((watcher) => !due.includes(watcher));
      for (const { listener } of due) listener({ type: "abort" });
    },
    signalOf(stops: Ambient["stops"]) {
      const reason = (): Error => coded("WORKFLOW_CANCELLED", "this part of the workflow was cancelled");
      return {
        get aborted(): boolean {
          return isStopped(stops);
        },
        get reason(): Error | undefined {
          return isStopped(stops) ? reason() : undefined;
        },
        throwIfAborted(): void {
          if (isStopped(stops)) throw reason();
        },
        addEventListener: (_type: string, listener: (event: object) => void): void =>
          void watchers.push({ stops, listener }),
        removeEventListener(_type: string, listener: unknown): void {
          watchers = watchers.filter((watcher) => watcher.listener !== listener);
        },
      };
    },
    /** Runs `task` at `place`, where it can be cancelled. Past `timeoutMs` it is, and this rejects. */
    limited<T>(
      place: Position,
      timeoutMs: number | undefined,
      what: string,
      task: (signal: object) => T,
    ): Promise<Awaited<T>> {
      const stop = { aborted: false };
      const stops = [...ambientOf(place).stops, stop];
      return new Promise((resolve, reject) => {
        const expire = (): void => {
          reject(coded("WORKFLOW_TIMEOUT", `${what} did not finish within ${timeoutMs} ms`));
          base.abort(stop, place);
        };
        const clear = timeoutMs === undefined ? undefined : kernel.timer(timeoutMs, expire);
        const done = kernel.within(withAmbient(place, { stops }), async () => task(base.signalOf(stops)));
        (done as Promise<Awaited<T>>).then(resolve, reject).finally(clear);
      });
    },
    log(message: unknown, data?: unknown): void {
      if (typeof message !== "string") misuse("log(): the message must be text");
      const copied: Json | undefined = kernel.copy(data, "what was logged");
      kernel.log(copied === undefined ? `${message}` : `${message} ${JSON.stringify(copied)}`);
      kernel.note("workflow.log", {
        message,
        data: copied,
        workflowInvocationId: ambientOf(kernel.here()).invocationId,
      });
    },
    sleep: async (ms: number): Promise<void> => void (await kernel.call("sleep", { ms }, {})),
  };
  return base;
}
