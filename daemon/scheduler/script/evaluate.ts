import type { Source } from "../../../guest/isolate/index.js";
import {
  blank,
  compile,
  editable,
  Isolate,
  parseSource,
  ScriptError,
  SourceError,
  userFrames,
} from "../../../guest/isolate/index.js";
import type { Failure } from "../../../guest/journal/index.js";
import type { Json } from "../../../guest/support/index.js";
import { MB, messageOf, sha256, UserError } from "../../../guest/support/index.js";
import { parseCron } from "../../compose/cron.js";
import { TOPIC_PATTERN, TOPIC_PATTERN_RULE } from "../../compose/topics.js";
import type { Trigger } from "../../compose/triggers.js";
import { newId } from "../../support/ids.js";
import { installRepeatables, installSchemas } from "./globals.js";
import { type Action, type Answer, type Entry, installScheduler, type ScriptMessage } from "./prelude.js";

const LIMITS = { memoryBytes: 80 * MB, sliceMs: 10_000 };
const MAX_TRIGGERS = 10_000;

const SANDBOX_CALLS = [
  "createSandbox",
  "getSandbox",
  "listSandboxes",
  "resumeSandbox",
  "stopSandbox",
  "getSandboxProxy",
];

/** Every `scheduler.*` call that the daemon answers, if only to say that it is not supported. */
const ACTIONS = [
  ...["shell", "exec", "agent", "workflow", "llm", "log", "state.get", "state.set", "state.delete", "event.publish"],
  ...["llm.race", "llm.any"],
  ...SANDBOX_CALLS.flatMap((name) => [name, name.replace(/^./, (first) => first.toUpperCase())]).map(
    (name) => `sandbox.${name}`,
  ),
];

export interface Evaluation {
  triggers: Trigger[];
  /** JSON text. */
  result?: string;
}

/** Runs a scheduler script afresh. `act` may block. It throws a `SourceError` where the script's own line is known. */
export async function evaluateScript(
  source: Source,
  entry: Entry | null,
  act: (action: Action) => Json | undefined,
  now: () => number = Date.now,
): Promise<Evaluation> {
  const edits = editable(source);
  for (const node of parseSource(source, "script").body) {
    if (node.type === "ExportNamedDeclaration" && node.declaration) blank(edits, node.start, node.declaration.start);
    else if (/^(Import|Export)/.test(node.type))
      throw SourceError.at(source, node, "a scheduler script has no modules: write function main() { … }");
  }
  edits
    .prepend(`__run(${JSON.stringify(entry)}, async function () {`)
    .append('\n;return typeof main === "function" ? main : globalThis.main; });');
  const compiled = compile(source, edits);
  const triggers = new Map<string, Trigger>();
  let ended: (ScriptMessage & { op: "return" | "throw" }) | undefined;

  const answer = (message: ScriptMessage): Json | undefined => {
    if (message.op === "action") return act(message.action);
    if (message.op === "withdraw")
      return triggers.get(message.id)?.schedule.kind === message.kind && triggers.delete(message.id);
    if (message.op !== "register") {
      ended = message;
      return undefined;
    }
    const { schedule } = message;
    if (schedule.kind === "cron" && !entry) parseCron(schedule.expression, schedule.timezone);
    if (schedule.kind === "event" && !TOPIC_PATTERN.test(schedule.topic))
      throw new Error(`a topic is ${TOPIC_PATTERN_RULE}`);
    const id = message.id ?? `auto-${sha256(JSON.stringify([message.fingerprint, schedule])).slice(0, 12)}`;
    if (triggers.has(id)) throw new Error(`two triggers have the id "${id}"`);
    if (triggers.size === MAX_TRIGGERS) throw new Error(`a script can register at most ${MAX_TRIGGERS} triggers`);
    triggers.set(id, { id, schedule, callback: sha256(message.fingerprint.replace(/^\d+ /, "")).slice(0, 24) });
    return id;
  };
  const reply = (text: string): Answer => {
    try {
      return { value: answer(JSON.parse(text)) };
    } catch (error) {
      return { error: messageOf(error) };
    }
  };
  const located = ({ message, stack = "" }: Failure): UserError => {
    const [frame] = userFrames(stack, [compiled]);
    return frame ? new SourceError(frame.file, frame.line, frame.column, message) : new UserError(message);
  };

  const isolate = await Isolate.create(LIMITS);
  isolate.expose("__send", (text) => JSON.stringify(reply(text)));
  // Only a call that is recorded, and so counted, begins a new slice: a loop around any other would never be cut off.
  isolate.expose("__act", (text) => JSON.stringify(reply(text)), entry !== null);
  isolate.expose("__now", () => String(now()));
  try {
    isolate.evaluate(`(${installScheduler})(globalThis, ${JSON.stringify(ACTIONS)});`, "<scheduler>");
    isolate.evaluate(`(${installSchemas})(globalThis);`, "<scheduler>");
    isolate.evaluate(`(${installRepeatables})(globalThis, "${entry?.seed ?? newId()}");`, "<scheduler>");
    isolate.evaluate(compiled.code, source.file);
  } catch (error) {
    throw error instanceof ScriptError ? located({ message: error.message, stack: error.frames }) : error;
  }
  if (!ended)
    throw new UserError(
      "the script waits for a promise that can never settle (setTimeout registers a trigger, and does not sleep)",
    );
  if (ended.op === "throw") throw located(ended.error);
  return { triggers: [...triggers.values()], result: ended.result };
}

/** Runs a script's top level only, to learn its triggers. */
export async function registrationsOf(source: Source): Promise<Trigger[]> {
  const act = ({ name }: Action): undefined => {
    if (name === "log" || name.startsWith("state.")) return undefined;
    throw new Error(
      `${name === "together" ? "an .async call" : `scheduler.${name}()`} cannot be called while the script loads: call it from main() or from a trigger's callback`,
    );
  };
  return (await evaluateScript(source, null, act)).triggers;
}
