import { setTimeout as sleep } from "node:timers/promises";
import { MAX_DELAY_MS } from "../../support/time.js";
import type { CallKind } from "./kind.js";

/** A wait is recorded like any call, so that a resume does not sit through it again. */
export const prepareSleep: CallKind = (input) => {
  const ms = Math.min(Number(input.ms) || 0, MAX_DELAY_MS);
  return {
    prompt: `wait ${ms} ms`,
    content: {},
    details: {},
    writes: false,
    run: ({ signal }) => sleep(ms, { value: null }, { signal }),
  };
};
