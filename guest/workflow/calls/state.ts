import { RunFault } from "../../journal/index.js";
import { MB } from "../../support/index.js";
import { ON_CONTENT } from "../call.js";
import { MAX_STATE_BYTES } from "../memory/entries.js";
import type { CallKind } from "./kind.js";

/** `state.get` and `state.set`. What a read finds is part of its content, so a resume replays from one that has changed. */
export const prepareState: CallKind = async ({ key, sets, value }, { memory }) => {
  if (typeof key !== "string" || !key.trim() || key.length > 1000)
    throw new RunFault("usage", "state: a key must be text of up to 1000 characters");
  const text = sets ? (JSON.stringify(value) as string | undefined) : await memory.get(key);
  if (text !== undefined && Buffer.byteLength(text) > MAX_STATE_BYTES)
    throw new RunFault("usage", `state.set(): a value can have ${MAX_STATE_BYTES / MB} MB at most`);
  return {
    prompt: `${sets ? "set" : "get"} ${key}`,
    content: { text },
    details: {},
    writes: false,
    dependsOn: ON_CONTENT,
    run: async () => ({ value: sets || text === undefined ? null : JSON.parse(text) }),
    onResult: ({ error }) => sets && !error && memory.set(key, text),
  };
};
