import type { Reading } from "../workflow/script/readings.js";

/** A `Date` and a `Math` that take the time and random numbers from `read`. It is sent into QuickJS as its own text. */
export function recordedGlobals(read: (what: Reading) => number): { Date: DateConstructor; Math: Math } {
  const now = (): number => read("clock");
  const random = (): number => read("random");
  return {
    Date: new Proxy(Date, {
      apply: (target) => new target(now()).toString(),
      construct: (target, args, made) => Reflect.construct(target, args.length > 0 ? args : [now()], made),
      get: (target, key) => (key === "now" ? now : Reflect.get(target, key)),
    }),
    Math: new Proxy(Math, { get: (target, key) => (key === "random" ? random : Reflect.get(target, key)) }),
  };
}
