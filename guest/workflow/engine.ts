import { setImmediate as nextTurn } from "node:timers/promises";
import type { Control } from "../journal/control.js";
import type { CallResult, EndStatus, Failure } from "../journal/events.js";
import { failureOf, RunFault } from "../journal/faults.js";
import type { CallState } from "../journal/fold.js";
import { SET_ASIDE } from "../journal/index.js";
import { UserError } from "../support/errors.js";
import { sha256 } from "../support/hash.js";
import { canonicalJson, isTooDeep, type Json, MAX_JSON_DEPTH } from "../support/json.js";
import { Queue } from "../support/queue.js";
import { clip } from "../support/text.js";
import type { PreparedCall } from "./call.js";
import { CALL_KINDS } from "./calls/kinds.js";
import type { RunContext } from "./context.js";
import type { CallToStart, Launcher } from "./launcher.js";
import { MAX_CALLS, MAX_LABEL_LENGTH } from "./limits.js";
import type { Recorder } from "./recorder.js";
import type { Match, Matcher } from "./resume/matching.js";
import type { AskedCall } from "./resume/rules.js";
import type { RunLog } from "./run-log.js";
import type { ScriptHost } from "./script/host.js";
import type { CallMessage, Message } from "./script/kernel.js";
import { Timers } from "./script/timers.js";

export interface Ending {
  status: EndStatus;
  value?: Json;
  error?: Failure;
}

interface Pending {
  /** The kernel's number for the request. */
  id: number;
  state: CallState;
  onResult?: PreparedCall["onResult"];
}

type Prepared = AskedCall & { message: CallMessage; call: PreparedCall };

/** `end` ends the run that the launcher works for. */
export type LauncherFactory = (context: RunContext, end: (ending: Ending) => void) => Launcher;

const DELIVERIES_PER_TURN = 500;

export const abortedBy = (reason: string): Ending => ({
  status: "aborted",
  error: { name: "AbortError", code: "aborted", message: reason },
});

export const failedWith = (error: unknown): Ending => ({ status: "failed", error: failureOf(error) });

/**
 * Drives one script to its end. The script gets one result at a time, and only when it has nothing else to do:
 * reused results first, in their recorded order, so that it takes the path it took before. No call starts while one
 * of those is still to be given, since the script may turn out not to want it.
 */
export class Engine {
  private ending?: Ending;
  private wake: () => void = () => {};
  private readonly launcher: Launcher;
  private readonly recorder: Recorder;
  private readonly log: RunLog;
  private readonly occurrences = new Map<string, number>();
  private readonly reusable = new Queue<Pending>();
  private readonly toStart = new Queue<Pending & CallToStart & { site: number }>();
  private readonly finished = new Queue<Pending & { synced: Promise<void> }>();
  private readonly timers = new Timers(() => this.wake());

  constructor(
    private readonly script: ScriptHost,
    private readonly context: RunContext,
    launcherFor: LauncherFactory,
    /** Only a resume has one. */
    private readonly matcher?: Matcher,
  ) {
    this.recorder = context.recorder;
    this.log = context.log;
    this.launcher = launcherFor(context, (ending) => this.end(ending));
  }

  /** `begin` starts the script. No process of the run is alive when this resolves. */
  async run(begin: () => Promise<void>): Promise<Ending> {
    try {
      await begin();
      for (let turn = 1; !this.ending; turn++) {
        await this.step();
        if (turn % DELIVERIES_PER_TURN === 0) await nextTurn(); // This lets signals and controls in during a long replay.
      }
    } catch (error) {
      this.keepLogs();
      this.fail(this.script.failureAt(error));
    }
    await this.launcher.close(this.ending?.status === "completed");
    return this.ending as Ending;
  }

  /** Throws if it cannot be done. */
  control(control: Control): void {
    if (this.ending) throw new UserError("the run is ending");
    if (control.type === "stop") {
      if (this.recorder.run.redo && !control.redo) this.launcher.control({ type: "pause" }); // This calls the redo off.
      this.end(abortedBy(control.redo ? `stopped, to redo a${control.redo} in a new run` : "stopped by the user"));
    } else if (control.type === "set-aside") {
      const { waitingCount } = this.recorder.run;
      if (waitingCount === 0 || waitingCount < this.launcher.size) throw new UserError("the run has work under way");
      this.end({ status: "aborted", error: SET_ASIDE });
    } else this.launcher.control(control);
  }

  /** Only the first ending counts. */
  end(ending: Ending): void {
    if (this.ending) return;
    this.ending = ending;
    this.timers.clearAll();
    this.launcher.stop();
    this.wake();
  }

  private fail(error: Failure): void {
    this.end({ status: "failed", error });
  }

  private async step(): Promise<void> {
    const messages = this.script.takeMessages();
    if (messages.length > 0) return this.take(messages);

    if (!this.reusable.peek())
      for (let next = this.toStart.shift(); next; next = this.toStart.shift()) this.start(next);
    if (this.ending) return;

    // A result that is in the journal already goes first, so that its order is the one that the script saw.
    const finished = this.finished.shift();
    if (finished) {
      await finished.synced; // The script must not act on a result that a power cut could take back.
      return this.ending ? undefined : this.deliver(finished);
    }
    const reused = this.reusable.shift();
    if (reused) {
      this.recorder.emit({ type: "call_reused", index: reused.state.index });
      return this.deliver(reused);
    }
    const timer = this.timers.fired.shift();
    if (timer !== undefined) return this.script.deliver({ id: timer });
    if (this.launcher.size === 0 && this.timers.isEmpty) {
      throw new RunFault("stuck", "the script waits for a promise that can never settle: no call is under way");
    }
    await new Promise<void>((resolve) => {
      this.wake = resolve;
    });
  }

  private async take(messages: Message[]): Promise<void> {
    let asked: Prepared[] = [];
    for (const message of messages) {
      if (this.ending) return;
      try {
        if (message.op === "call") {
          asked.push(await this.prepare(message));
          // Only a resume has to see a fan-out whole.
          if (!this.matcher) this.record(asked.splice(0));
          continue;
        }
        if (message.op === "return" || message.op === "throw") {
          this.record(asked);
          asked = [];
        }
        await this.handle(message);
      } catch (error) {
        return this.fail(this.script.failureAt(error, "site" in message ? message.site : undefined));
      }
    }
    this.record(asked);
  }

  private async handle(message: Exclude<Message, CallMessage>): Promise<void> {
    switch (message.op) {
      case "note":
        return this.log.note(message);
      case "phase":
      case "log":
        return this.log.take(message);
      case "branch_failed": {
        const error = this.script.locate(message.error);
        this.log.take({ ...message, error });
        if (this.context.options.failFast)
          this.fail({ ...error, message: `${message.scope} failed: ${error.message}` });
        return;
      }
      case "site":
        return this.script.addSite(message.stack);
      case "timer":
        return this.timers.set(message.id, message.ms);
      case "cancel":
        return this.launcher.cancel(message.scope);
      case "load": {
        const { id, meta } = await this.script.loadChild(message);
        return this.script.deliver({ id: message.id, value: { id, meta: { name: meta.name } } });
      }
      case "return":
        if (isTooDeep(message.value ?? null))
          throw new RunFault("too-deep", `the result is nested more than ${MAX_JSON_DEPTH} levels deep`);
        return this.end({ status: "completed", value: message.value ?? null });
      case "throw":
        return this.fail(this.script.locate(message.error));
    }
  }

  /** The last things that a script logged are what explains the limit that it then hit. */
  private keepLogs(): void {
    const logs = this.script.takeMessages().filter((message) => message.op === "log");
    for (const message of logs.slice(-100)) if (!this.log.isFull) this.log.take(message);
  }

  private async prepare(message: CallMessage): Promise<Prepared> {
    const { kind, input, scope, name, key, after, follows } = message;
    const prepareKind = CALL_KINDS[kind];
    if (!prepareKind) throw new RunFault("usage", `there is no kind of call named "${kind}"`);
    if (isTooDeep(input))
      throw new RunFault("too-deep", `${kind}() was given a value nested more than ${MAX_JSON_DEPTH} levels deep`);
    const call = await prepareKind(input, this.context, message);
    const prompt = sha256(call.prompt);
    // What a person approved, or a command gave, in a rehearsal does not stand for a real run.
    const mock = this.context.options.mock || undefined;
    const content = sha256(canonicalJson({ kind, prompt, mock, ...call.content }));
    // A key occurs once in its scope, so only calls without one need counting.
    const counter = `${content} ${scope}`;
    const occurrence = name === undefined ? (this.occurrences.get(counter) ?? 0) : 0;
    if (name === undefined) this.occurrences.set(counter, occurrence + 1);
    return {
      message,
      call,
      key,
      after,
      follows,
      ...(this.matcher && call.inputs && (await this.context.code.observe(call.inputs))),
      dependsOn: call.dependsOn,
      environment: call.environment,
      identity: { scope, name, content, occurrence, prompt: prompt.slice(0, 16) },
    };
  }

  private record(asked: Prepared[]): void {
    const { calls } = this.recorder.run;
    if (calls.length + asked.length > MAX_CALLS)
      throw new RunFault("call-cap", `a run can have at most ${MAX_CALLS} calls`);
    const matches = this.matcher?.(asked).map((match, position) => this.unlessRefused(match, asked[position]?.call));
    asked.forEach(({ message, call, identity, key }, position) => {
      const description = {
        kind: message.kind,
        key,
        label: clip(message.label, MAX_LABEL_LENGTH),
        phase: clip(message.phase, MAX_LABEL_LENGTH),
        promptPreview: call.prompt.slice(0, 200),
        ...call.details,
      };
      this.recorder.emit({
        type: "call_asked",
        index: calls.length + 1,
        identity,
        description,
        ...matches?.[position],
      });
      const pending = { id: message.id, state: calls.at(-1) as CallState, onResult: call.onResult };
      if (pending.state.reused) this.reusable.insert(pending, ({ state }) => state.claims ?? 0);
      else this.toStart.push({ ...pending, prepared: call, site: message.site, follows: message.follows });
    });
  }

  private unlessRefused(match: Match, call: PreparedCall | undefined): Match {
    if (match.reused && call?.neverReused) return { claims: match.claims, reason: call.neverReused };
    const result = match.reused ? this.recorder.run.carried[match.claims ?? -1]?.result : undefined;
    const isForged = result?.value && call?.isGenuine?.(this.recorder.load(result.value), result.origin) === false;
    return isForged ? { claims: match.claims, reason: "no such answer was given" } : match;
  }

  private start(call: Pending & CallToStart & { site: number }): void {
    const { id, state, onResult, site } = call;
    const takeResult = ({ error }: CallResult): void => {
      if (error && this.context.options.failFast) {
        this.fail({ ...error, message: `${state.description.label} failed: ${error.message}` });
      }
      const synced = this.recorder.sync().catch((cause) => this.fail(failureOf(cause)));
      this.finished.push({ id, state, onResult, synced });
    };
    this.launcher.start(call, takeResult).then(
      () => this.wake(),
      (error) => this.fail(this.script.failureAt(error, site)),
    );
  }

  private deliver({ id, state, onResult }: Pending): void {
    const result = state.result as CallResult;
    const { value, error, wholeMessage, ticks, spent, durationMs, details, origin } = result;
    onResult?.(result, state.identity);
    const { provider, model } = state.description;
    this.script.deliver({
      id,
      value: value && this.recorder.load(value),
      error: wholeMessage ? { ...error, message: String(this.recorder.load(wholeMessage)) } : error,
      wrote: ticks.wrote,
      ended: ticks.ended,
      spent,
      facts: { durationMs, retried: details?.retried, origin, provider, model },
    });
  }
}
