import { Isolate, ScriptError } from "../../isolate/isolate.js";
import { placeOf, userFrames } from "../../isolate/transform.js";
import type { Failure } from "../../journal/events.js";
import { failureOf, MAX_MESSAGE_LENGTH } from "../../journal/faults.js";
import { ID, ID_RULE } from "../../journal/location.js";
import { UserError } from "../../support/errors.js";
import type { Json } from "../../support/json.js";
import { clip, MB, readText } from "../../support/text.js";
import type { RunContext } from "../context.js";
import { answerBuiltin, installBuiltins } from "./builtins.js";
import type { Prelude, Script } from "./dialect.js";
import { lookupOf, ownFilesOf } from "./dialect.js";
import { type Delivery, installKernel, type LoadedScript, type Message } from "./kernel.js";
import type { Read } from "./readings.js";

const MAX_DEPTH = 8;
/** Setting out a wide fan-out takes time, and is no endless loop. The memory cap ends one that is. */
const GRANT_PER_CALL_MS = 1;

/** A run's isolate, with the scripts that are loaded in it. It queues what they ask for, and knows nothing of calls. */
export class ScriptHost {
  private readonly scripts: (Script & { path?: string })[] = [];
  private readonly loaded = new Map<string, LoadedScript>();
  private readonly preludes = new Map<string, Prelude>();
  private messages: Message[] = [];
  private readonly sites: string[] = [];
  private queuedLength = 0;

  private constructor(
    private readonly isolate: Isolate,
    private readonly context: RunContext,
  ) {
    isolate.expose("__send", (text) => this.receive(text));
    isolate.expose("__lend", answerBuiltin);
    isolate.expose("__ask", (text) => this.answer(text), true);
    isolate.expose("__read", (text) => `${context.read(...(JSON.parse(text) as Parameters<Read>))}`);
    const id = JSON.stringify({ pattern: ID.source, rule: ID_RULE });
    isolate.evaluate(`(${installBuiltins})(globalThis); (${installKernel})(globalThis, ${id});`, "<kernel>");
  }

  static async create(context: RunContext): Promise<ScriptHost> {
    const { scriptMemoryBytes: memoryBytes, scriptSliceMs: sliceMs } = context.options;
    return new ScriptHost(await Isolate.create({ memoryBytes, sliceMs }), context);
  }

  /** `script` must have been read with the number of scripts before it as its id. */
  async load(script: Script, path: string | undefined): Promise<LoadedScript> {
    const { dialect, meta } = script;
    const id = this.scripts.push({ ...script, path }) - 1;
    this.context.code.workspace.excluded.addWorkflowFiles(ownFilesOf(script, path, this.context));
    if (!this.preludes.has(dialect.name)) {
      const prelude = await dialect.prelude(this.context);
      this.preludes.set(dialect.name, prelude);
      const { code, config } = prelude;
      const given = `JSON.parse(${JSON.stringify(JSON.stringify(config))})`;
      this.isolate.evaluate(`__dialect("${dialect.name}", ${code}, ${given});`, "<prelude>");
    }
    this.isolate.evaluate(script.code, script.file);
    return { id, meta };
  }

  /** Each child is read once in a run, however often it is started. */
  async loadChild({ reference, from, depth }: Message & { op: "load" }): Promise<LoadedScript> {
    if (depth > MAX_DEPTH) throw new UserError(`child workflows are nested more than ${MAX_DEPTH} deep`);
    const parent = this.scripts[from];
    if (!parent?.dialect.findChild) throw new Error("the child's parent is not loaded");
    const found = await parent.dialect.findChild(reference, lookupOf(this.context, parent.path));
    const key = JSON.stringify(found);
    const known = this.loaded.get(key);
    if (known) return known;
    const id = this.scripts.length;
    const [path, chosen] = "text" in found ? [undefined, parent.dialect.name] : [found.file, found.dialect];
    const text = "text" in found ? found.text : readText(found.file, "the child workflow");
    const source = { file: path ?? `<child workflow ${id}>`, text };
    const script = await this.load(
      await this.context.formats.readScript(source, lookupOf(this.context, path), chosen, id),
      path,
    );
    this.loaded.set(key, script);
    return script;
  }

  start(script: LoadedScript, args: Json | undefined): void {
    this.isolate.invoke("__start", JSON.stringify({ script, args }));
  }

  deliver(delivery: Delivery): void {
    this.isolate.invoke("__deliver", JSON.stringify(delivery));
  }

  /** Returns what the script has asked for since this was last called. */
  takeMessages(): Message[] {
    const { messages } = this;
    this.messages = [];
    this.queuedLength = 0;
    return messages;
  }

  /** Puts the user's own file, line and column on a failure that carries QuickJS's stack. */
  locate({ stack = "", name, code, message }: Failure): Failure {
    const frames = userFrames(stack, this.scripts);
    const said = clip(message, MAX_MESSAGE_LENGTH);
    const failure = { name: name && clip(name, 200), code: code && clip(code, 200) };
    if (!frames[0]) return { ...failure, message: said };
    const lines = frames.map((frame) => `    at ${clip(frame.name || "<anonymous>", 200)} (${placeOf(frame)})`);
    const located = `${said} (${placeOf(frames[0])})`;
    return { ...failure, message: located, stack: [`${failure.name ?? "Error"}: ${said}`, ...lines].join("\n") };
  }

  addSite(stack: string): void {
    this.sites.push(stack);
  }

  /** Returns the failure for an error of the host's, which arose from what the script did at `site`. */
  failureAt(error: unknown, site?: number): Failure {
    return this.locate({
      ...failureOf(error),
      stack: error instanceof ScriptError ? error.frames : this.sites[site ?? -1],
    });
  }

  private answer(text: string): string {
    const [dialect, question] = JSON.parse(text) as [string, never];
    try {
      return JSON.stringify({ value: this.preludes.get(dialect)?.answer?.(question) });
    } catch (error) {
      return JSON.stringify({ error: failureOf(error) });
    }
  }

  /** What waits here is outside the isolate's memory, so it is held to the same cap. */
  private receive(text: string): undefined {
    const { scriptMemoryBytes } = this.context.options;
    const wasFull = this.queuedLength > scriptMemoryBytes;
    this.queuedLength += text.length;
    if (text.startsWith('{"op":"call"')) this.isolate.grant(GRANT_PER_CALL_MS);
    if (this.queuedLength <= scriptMemoryBytes) this.messages.push(JSON.parse(text));
    else if (!wasFull) {
      const message = `the script sent more than ${scriptMemoryBytes / MB} MB of prompts and logs without waiting`;
      this.messages = [{ op: "throw", error: { name: "LimitError", message } }];
    }
    return undefined;
  }
}
