import type { CallDescription, CallResult, Failure, Meta } from "../../journal/events.js";
import type { CallDetails } from "../../journal/index.js";
import type { Json, JsonObject } from "../../support/json.js";
import type { Reading } from "./readings.js";

// `installKernel` runs inside QuickJS. It is sent there as its own text, so it can use nothing from outside itself.

/** A branch of a script: the root, one thunk of a `parallel`, one stage of one item, or a child workflow. */
export interface Scope {
  path: string;
  /** The ticks of the last write, and of the end of the last call, before this point, or -1. */
  wrote: number;
  ended: number;
  /** How many child workflows deep it is. */
  depth: number;
  /** A call has failed here, and is counted already. */
  failedCall: boolean;
  counts: Map<string, number>;
  names: Set<string>;
}

/** Where code is running. `phase(title, fn)` makes a second place in the same scope. */
export interface Position {
  scope: Scope;
  phase: string;
  /** Whatever a dialect wants every scope below this place to know. */
  ambient?: object;
}

export interface CallNaming {
  key?: unknown;
  label?: unknown;
  phase?: unknown;
}

/** What a dialect, and never a script, can say of a call. */
export interface CallExtras {
  /** A dialect that has ids of its own gives the call's whole key, and its name within its scope. */
  id?: { key: string; name?: string };
  /** Gets what is known of the call, just before it settles. */
  onFacts?(facts: CallFacts): void;
}

/** The same on a resume as when the call ran. */
export type CallFacts = Pick<CallResult, "durationMs" | "origin"> &
  Pick<CallDetails, "retried"> &
  Pick<CallDescription, "provider" | "model">;

export interface LoadedScript {
  id: number;
  meta: Meta;
}

/** The operations on which every dialect's prelude is built. */
export interface Kernel {
  here(): Position;
  within<T>(place: Position, fn: () => T): T;
  /** Returns the next number of a kind in the current scope, from 0. */
  count(kind: string): number;
  /** Returns a new scope below `parent`. It comes after what `before` has seen written. */
  open(parent: Position, segment: string, before?: Position): Position;
  /** From here on, `parent` comes after what `child` has seen written. */
  join(parent: Position, child: Position): void;
  call(kind: string, input: JsonObject, naming: CallNaming, terms?: CallExtras): Promise<unknown>;
  /** Runs a child workflow in a scope of its own. `from` is the script that names it. */
  child(reference: Json, args: unknown, from: LoadedScript): Promise<unknown>;
  /** Loads a file that is no workflow, and runs it here with these globals. */
  include(reference: Json, globals: object, from: LoadedScript): Promise<unknown>;
  /** Calls `fn` after `ms` of real time. It is not recorded, so a resume counts afresh. Returns the way to clear it. */
  timer(ms: number, fn: () => void): () => void;
  /** Stops the calls that are under way in a scope and below it. They fail. */
  cancel(place: Position): void;
  phase(title: string): void;
  log(message: string, level?: "warn"): void;
  /** Puts a value in the journal, for the dialect's own reports. */
  note(kind: string, value: unknown): void;
  /** Returns the time or a random number. A resume gets the same one at the same point of the same scope. */
  read(what: Reading): number;
  /** It counts against the run unless it is `handled`, which means that the script is given the error. */
  branchFailed(place: Position, error: unknown, handled?: boolean): void;
  /** Ends the run, whatever the script catches. */
  fault(error: unknown): never;
  /** Tokens spent, as far as the results that the script has had tell. */
  spent(): number;
  /** Returns a copy through JSON. It throws on what JSON would lose without a word. `what` names the value. */
  copy(value: unknown, what: string): Json | undefined;
}

/** Runs one script: `body` takes its globals, and resolves to what it returns. */
export type ScriptRunner = (
  body: (globals: object) => Promise<unknown>,
  args: unknown,
  script: LoadedScript,
) => Promise<unknown>;

export interface CallMessage {
  op: "call";
  id: number;
  kind: string;
  input: JsonObject;
  scope: string;
  name?: string;
  key: string;
  label: string;
  phase: string;
  after: number;
  follows: number;
  /** Which of the stacks that were sent is the call's. */
  site: number;
}

export type Message =
  | CallMessage
  | { op: "load"; id: number; reference: Json; from: number; depth: number; site: number }
  | { op: "timer"; id: number; ms?: number }
  | { op: "cancel"; scope: string }
  | { op: "site"; stack: string }
  | { op: "phase"; title: string }
  | { op: "note"; kind: string; value: Json }
  | { op: "log"; message: string; level?: "warn" }
  | { op: "branch_failed"; scope: string; error: Failure; counted: boolean; handled?: boolean }
  | { op: "return"; value?: Json }
  | { op: "throw"; error: Failure };

export interface Delivery {
  id: number;
  value?: Json;
  error?: Failure;
  /** The ticks of its write, if it wrote, and of its end. */
  wrote?: number;
  ended?: number;
  spent?: number;
  facts?: CallFacts;
}

export function installKernel(global: Record<string, unknown>, id: { pattern: string; rule: string }): void {
  const sendText = global.__send as (text: string) => void;
  const readText = global.__read as (text: string) => string;
  const askText = global.__ask as (text: string) => string;
  const { stringify, parse } = JSON;
  const send = (message: Message): void => sendText(stringify(message));
  const idPattern = new RegExp(id.pattern);

  const newScope = (path: string, { wrote, ended }: Pick<Scope, "wrote" | "ended">, depth: number): Scope => ({
    path,
    wrote,
    ended,
    depth,
    failedCall: false,
    counts: new Map(),
    names: new Set(),
  });
  let current: Position = { scope: newScope("root", { wrote: -1, ended: -1 }, 0), phase: "" };
  let spent = 0;
  let lastId = 0;
  const pending = new Map<number, (delivery: Delivery) => void>();
  const scripts = new Map<number, { run: ScriptRunner; body: (hooks: object, globals: object) => Promise<unknown> }>();
  const runners = new Map<string, ScriptRunner>();

  const failureOf = (error: unknown): Failure => {
    try {
      if (!(error instanceof Error)) return { message: typeof error === "string" ? error : String(stringify(error)) };
      const { code } = error as { code?: unknown };
      const { name, message, stack } = error;
      return {
        name: `${name}`,
        message: `${message}`,
        stack: `${stack}`,
        code: typeof code === "string" ? code : undefined,
      };
    } catch {
      return { message: "the script threw a value that cannot be shown" };
    }
  };

  /** A fan-out makes all its calls from one stack, which is long, so each is sent and kept only once. */
  const sites = new Map<string, { site: number; stack: string }>();
  const siteOf = (stack: string): { site: number; stack: string } => {
    const known = sites.get(stack);
    if (known) return known;
    const fresh = { site: sites.size, stack };
    sites.set(stack, fresh);
    send({ op: "site", stack });
    return fresh;
  };

  /** Sends a message that the host will answer. The stack of its error is taken now, while the script's line is on it. */
  const request = (make: (id: number, site: number) => Message, terms?: CallExtras): Promise<unknown> => {
    const { scope } = current;
    const { site, stack } = siteOf(`${new Error().stack}`);
    const message = make(++lastId, site);
    const isCall = message.op === "call"; // Holding the message itself would hold its prompt.
    send(message);
    return new Promise((resolve, reject) => {
      pending.set(lastId, (delivery) => {
        scope.wrote = Math.max(scope.wrote, delivery.wrote ?? -1);
        scope.ended = Math.max(scope.ended, delivery.ended ?? -1);
        spent = Math.max(spent, delivery.spent ?? 0);
        if (delivery.facts) terms?.onFacts?.(delivery.facts);
        if (!delivery.error) return resolve(delivery.value);
        scope.failedCall ||= isCall;
        reject(Object.assign(new Error(), { stack }, delivery.error));
      });
    });
  };

  const runScript = (script: LoadedScript, args: unknown): Promise<unknown> => {
    const { run, body } = scripts.get(script.id) ?? kernel.fault(new Error("the script was not loaded"));
    return run((globals) => body(hooks, globals), args, script);
  };

  const kernel: Kernel = {
    here: () => current,
    within(place, fn) {
      const outer = current;
      current = place;
      try {
        return fn();
      } finally {
        current = outer;
      }
    },
    count(kind) {
      const count = current.scope.counts.get(kind) ?? 0;
      current.scope.counts.set(kind, count + 1);
      return count;
    },
    open: (parent, segment, before = parent) => ({
      scope: newScope(`${parent.scope.path}/${segment}`, before.scope, parent.scope.depth),
      phase: parent.phase,
      ambient: parent.ambient,
    }),
    join(parent, child) {
      parent.scope.wrote = Math.max(parent.scope.wrote, child.scope.wrote);
      parent.scope.ended = Math.max(parent.scope.ended, child.scope.ended);
    },
    call(kind, input, naming, terms = {}) {
      const { scope } = current;
      const name = (terms.id?.name ?? naming.key ?? undefined) as string | undefined;
      if (name !== undefined && !terms.id) {
        if (typeof name !== "string" || !idPattern.test(name)) {
          kernel.fault(new TypeError(`${kind}(): ${stringify(name)} cannot be a key: use ${id.rule}`));
        }
        if (scope.names.has(name))
          kernel.fault(new Error(`duplicate key "${name}" in ${scope.path}: each call of a scope needs its own`));
        scope.names.add(name);
      }
      const position = name === undefined ? kernel.count(kind) : 0;
      const key = terms.id?.key ?? `${scope.path}/${name === undefined ? `${kind}:${position}` : `key:${name}`}`;
      const phase = `${naming.phase ?? ""}`.trim() || current.phase;
      // Each item of a fan-out counts its own calls, so their number alone does not tell them apart.
      const items = [...scope.path.matchAll(/(?::item|\/parallel(?:#\d+)?):(\d+)(?::stage:(\d+))?/g)].map(
        ([, item, stage]) => `, item ${Number(item) + 1}${Number(stage) > 0 ? ` stage ${Number(stage) + 1}` : ""}`,
      );
      const label =
        `${naming.label ?? ""}`.trim() || `${phase} ${kind} ${name ?? `${position + 1}${items.join("")}`}`.trim();
      return request(
        (id, site) => ({
          op: "call",
          id,
          kind,
          input,
          scope: scope.path,
          name,
          key,
          label,
          phase,
          after: scope.wrote,
          follows: scope.ended,
          site,
        }),
        terms,
      );
    },
    async child(reference, args, from) {
      const parent = current;
      const position = kernel.count("workflow");
      const before = { ...parent, scope: { ...parent.scope } };
      const depth = parent.scope.depth + 1;
      const copied = kernel.copy(args, "the child workflow's args");
      const script = (await request((id, site) => ({
        op: "load",
        id,
        reference,
        from: from.id,
        depth,
        site,
      }))) as LoadedScript;
      const { name } = script.meta;
      const place = kernel.open(parent, `workflow:${position}:${name}/nested:${name}`, before);
      place.phase = "";
      place.scope.depth = depth;
      try {
        return kernel.copy(await kernel.within(place, () => runScript(script, copied)), `the result of ${name}`);
      } finally {
        kernel.join(parent, place);
        parent.scope.failedCall ||= place.scope.failedCall;
      }
    },
    include: (reference, globals, from) =>
      request((id, site) => ({ op: "load", id, reference, from: from.id, depth: 0, site })).then((script) =>
        scripts.get((script as LoadedScript).id)?.body(hooks, globals),
      ),
    timer(ms, fn) {
      const [id, place] = [++lastId, current];
      pending.set(id, () => kernel.within(place, fn));
      send({ op: "timer", id, ms });
      return () => {
        if (pending.delete(id)) send({ op: "timer", id });
      };
    },
    cancel: ({ scope }) => send({ op: "cancel", scope: scope.path }),
    phase: (title) => send({ op: "phase", title }),
    log: (message, level) => send({ op: "log", message, level }),
    note: (kind, value) => send({ op: "note", kind, value: value as Json }),
    read: (what) => Number(readText(stringify([what, `${current.scope.path} ${kernel.count(what)}`]))),
    branchFailed({ scope }, error, handled) {
      // A misspelt name or an endless recursion is a mistake in the script, not bad luck with one item.
      const overflow = error instanceof RangeError && error.message.startsWith("Maximum call stack");
      if (error instanceof ReferenceError || overflow) kernel.fault(error);
      send({ op: "branch_failed", scope: scope.path, error: failureOf(error), counted: !scope.failedCall, handled });
    },
    fault(error) {
      send({ op: "throw", error: failureOf(error) });
      throw error;
    },
    spent: () => spent,
    copy(value, what) {
      const text = stringify(value, (key, part: unknown) => {
        const at = key === "" ? "" : ` at "${key}"`;
        if (part instanceof Promise) throw new TypeError(`${what} holds a promise${at}: is an await missing?`);
        if (part instanceof Map || part instanceof Set) {
          throw new TypeError(
            `${what} holds a ${part.constructor.name}${at}, which JSON would empty: make it an array or an object`,
          );
        }
        return part;
      });
      return text === undefined ? undefined : parse(text);
    },
  };

  // Promise callbacks run in the place where they were attached. `catch` and `finally` go through `then`.
  const { then } = Promise.prototype;
  const bound = (place: Position, fn: unknown): never =>
    (typeof fn === "function" ? (value: unknown): unknown => kernel.within(place, () => fn(value)) : fn) as never;
  // biome-ignore lint/suspicious/noThenProperty: it is the real one that is being wrapped
  Object.defineProperty(Promise.prototype, "then", {
    value(this: Promise<unknown>, onValue: unknown, onError: unknown): Promise<unknown> {
      return then.call(this, bound(current, onValue), bound(current, onError));
    },
  });

  /** What the source transform puts around each `await`, `for await` and `yield`. */
  type Settled = { place: Position; value: unknown; failed: boolean };
  const hooks = {
    suspend(awaited: unknown): Promise<unknown> {
      const place = current;
      return then.call(
        Promise.resolve(awaited),
        (value): Settled => ({ place, value, failed: false }),
        (value): Settled => ({ place, value, failed: true }),
      );
    },
    resume({ place, value, failed }: Settled): unknown {
      current = place;
      if (failed) throw value;
      return value;
    },
    scope: (): Position => current,
    restore(place: Position, value?: unknown): unknown {
      current = place;
      return value;
    },
  };

  const entries = {
    __dialect(
      name: string,
      prelude: (kernel: Kernel, config: unknown, ask: unknown) => ScriptRunner,
      config: unknown,
    ): void {
      const ask = (question: unknown): unknown => {
        const { value, error } = parse(askText(stringify([name, question])));
        if (error) throw Object.assign(new Error(error.message), { code: error.code });
        return value;
      };
      runners.set(name, prelude(kernel, config, ask));
    },
    __define(id: number, dialect: string, body: (hooks: object, globals: object) => Promise<unknown>): void {
      scripts.set(id, { run: runners.get(dialect) as ScriptRunner, body });
    },
    async __start(text: string): Promise<void> {
      const { script, args } = parse(text);
      try {
        send({ op: "return", value: kernel.copy(await runScript(script, args), "the workflow's result") });
      } catch (error) {
        send({ op: "throw", error: failureOf(error) });
      }
    },
    __deliver(text: string): void {
      const delivery: Delivery = parse(text);
      pending.get(delivery.id)?.(delivery);
      pending.delete(delivery.id);
    },
  };
  for (const [name, value] of Object.entries(entries)) Object.defineProperty(global, name, { value });
  for (const name of ["__send", "__read", "__ask"]) delete global[name];
}
