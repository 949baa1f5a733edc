import type { Failure } from "../../../guest/journal/index.js";
import type { Json } from "../../../guest/support/index.js";
import type { Schedule } from "../../compose/triggers.js";
import type { ClockReads } from "./script-clock.js";

/** What to call once the script's top level has run. With no entry, it is only being asked for its triggers. */
export interface Entry {
  /** Absent for `main`. */
  triggerId?: string;
  /** JSON text. */
  payload?: string;
  /** What `Math.random` starts from. */
  seed: string;
  /** Set when an event's trigger is fired by hand, and so with no event. */
  topic?: string;
}

/** A `scheduler.*` call. The script waits for its answer. */
export interface Action {
  name: string;
  args: Json[];
  /** What the script's clock read since the call before. */
  clock?: ClockReads;
}

export type Answer = { value?: Json } | { error: string };

export type ScriptMessage =
  | { op: "action"; action: Action }
  /** `fingerprint` is what an id is made from when the script gives none. The answer is the id. */
  | { op: "register"; id?: string; schedule: Schedule; fingerprint: string }
  | { op: "withdraw"; id: string; kind: Schedule["kind"] }
  | { op: "return"; result?: string }
  | { op: "throw"; error: Failure };

type Callback = (argument?: unknown) => unknown;

/** The `scheduler` global. It is sent into QuickJS as its own text, and can use nothing outside itself. */
export function installScheduler(global: Record<string, unknown>, actions: string[]): void {
  type Line = (text: string) => string;
  const [quick, blocking] = [global.__send as Line, global.__act as Line];
  const { stringify, parse } = JSON;
  const send = (message: ScriptMessage): unknown => {
    const answer: Answer = parse((message.op === "action" ? blocking : quick)(stringify(message)));
    if ("error" in answer) throw new Error(answer.error);
    return answer.value;
  };

  const callbacks = new Map<string, Callback>();
  const register = (name: string, args: unknown[], id: unknown, schedule: Schedule): string => {
    const callback = args.find((arg): arg is Callback => typeof arg === "function");
    if (!callback) throw new TypeError(`scheduler.${name}() needs a function to call`);
    const fingerprint = `${callbacks.size} ${callback}`;
    const given = typeof id === "string" && id.trim() ? id.trim() : undefined;
    const registered = send({ op: "register", id: given, schedule, fingerprint }) as string;
    callbacks.set(registered, callback);
    return registered;
  };
  // The arguments come in several orders, and their types tell them apart.
  const texts = (args: unknown[]): string[] => args.filter((arg) => typeof arg === "string");

  const cron = (...args: unknown[]): string => {
    const at = args.findIndex((arg) => typeof arg === "function");
    const [expression = "", id] = texts(args.slice(0, Math.max(at, 0))).reverse();
    const last = args[at + 1];
    const options = (typeof last === "string" ? { id: last } : (last ?? {})) as Record<string, string | undefined>;
    return register("cron", args, id ?? options.id, {
      kind: "cron",
      expression,
      timezone: options.timezone ?? options.tz,
    });
  };
  const timer =
    (kind: "interval" | "timeout") =>
    (...args: unknown[]): string => {
      const ms = args.find((arg) => typeof arg === "number") ?? 0;
      if (!(ms >= 1 && ms < 2 ** 42))
        throw new TypeError(`scheduler.${kind}() needs a positive number of milliseconds`);
      return register(kind, args, texts(args)[0], { kind, ms: Math.round(ms) });
    };
  const on = (...args: unknown[]): string => {
    const [topic, id] = texts(args);
    if (!topic?.trim()) throw new TypeError("scheduler.on() needs a topic");
    return register("on", args, id, { kind: "event", topic: topic.trim() });
  };
  const clear =
    (kind: "interval" | "timeout") =>
    (id: unknown): void => {
      if (send({ op: "withdraw", id: `${id}`, kind })) callbacks.delete(`${id}`);
    };

  const timers = {
    setInterval: timer("interval"),
    setTimeout: timer("timeout"),
    clearInterval: clear("interval"),
    clearTimeout: clear("timeout"),
  };
  const scheduler: Record<string, unknown> = {
    ...timers,
    cron,
    schedule: cron,
    interval: timers.setInterval,
    timeout: timers.setTimeout,
    on,
    addEventListener: on,
    runtime: { name: "scheduler" },
  };
  // JSON would turn a last `undefined` into `null`, which `state.set` tells apart.
  const actionOf = (name: string, given: Json[]): Action => ({
    name,
    args: given.slice(0, given.findLastIndex((arg) => arg !== undefined) + 1),
  });
  for (const name of actions) {
    const [head = "", member] = name.split(".");
    const act = (...given: Json[]): unknown => send({ op: "action", action: actionOf(name, given) });
    scheduler[head] = member ? Object.assign(scheduler[head] ?? {}, { [member]: act }) : act;
  }

  // The `.async` calls that a script makes before it waits are sent as one, and run side by side.
  const gathered: { action: Action; settle(answer: Answer): void }[] = [];
  let sending = Promise.resolve();
  const sendGathered = (): void => {
    const calls = gathered.splice(0);
    const args = calls.map(({ action }) => action) as unknown as Json[];
    const answers = send({ op: "action", action: { name: "together", args } }) as Answer[];
    for (const [at, { settle }] of calls.entries()) settle(answers[at] as Answer);
  };
  for (const name of ["agent", "llm"]) {
    const later = (...given: Json[]): Promise<unknown> =>
      new Promise((resolve, reject) => {
        const settle = (answer: Answer): void =>
          "error" in answer ? reject(new Error(answer.error)) : resolve(answer.value);
        if (gathered.push({ action: parse(stringify(actionOf(name, given))), settle }) > 1) return;
        sending = Promise.resolve().then(sendGathered);
        sending.catch(reject);
      });
    Object.assign(scheduler[name] as object, { async: later });
  }

  /** The payload stays as it was given, and also answers a handler that reads it as an event. */
  const alsoAsEvent = (given: unknown, topic: string): void => {
    if (typeof given !== "object" || !given || Array.isArray(given) || "payload" in given) return;
    const envelope = { topic, createdAt: new Date().toISOString(), payload: { body: { ...given }, ...given } };
    for (const [key, value] of Object.entries(envelope))
      if (!(key in given)) Object.defineProperty(given, key, { value, writable: true, configurable: true });
  };

  const call = (main: Callback | undefined, { triggerId, payload, topic }: Entry): unknown => {
    const argument = payload === undefined ? undefined : parse(payload);
    if (topic) alsoAsEvent(argument, topic);
    if (triggerId !== undefined) {
      const callback = callbacks.get(triggerId);
      if (!callback) throw new Error(`the script did not register the trigger "${triggerId}" this time`);
      return callback(argument);
    }
    if (!main && callbacks.size > 1)
      throw new Error("the script has several triggers and no main(), so there is nothing to invoke");
    const target: Callback | undefined = main ?? callbacks.values().next().value;
    return target?.(argument);
  };

  /** `topLevel` runs the script, and resolves to its `main`. */
  const run = async (entry: Entry | null, topLevel: () => Promise<Callback | undefined>): Promise<void> => {
    try {
      const main = await topLevel();
      const result = entry ? stringify(await call(main, entry)) : undefined;
      await sending;
      send({ op: "return", result });
    } catch (thrown) {
      const error =
        thrown instanceof Error
          ? { message: thrown.message, stack: thrown.stack }
          : { message: typeof thrown === "string" ? thrown : `${stringify(thrown)}` };
      send({ op: "throw", error });
    }
  };
  Object.assign(global, timers, { scheduler, __run: run });
  delete global.__send;
  delete global.__act;
}
