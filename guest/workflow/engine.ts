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
import { Backlog } from "./backlog.js";
import type { PreparedCall } from "./call.js";
import { CALL_KINDS } from "./calls/kinds.js";
import type { RunContext } from "./context.js";
import { MAX_CALLS, MAX_LABEL_LENGTH } from "./limits.js";
import { LiveCall } from "./live-call.js";
import type { Recorder } from "./recorder.js";
import type { Asked, Match } from "./resume/reuse.js";
import { endedAt, wroteAt } from "./resume/ticks.js";
import type { RunLog } from "./run-log.js";
import type { ScriptHost } from "./script/host.js";
import type { CallMessage, Message } from "./script/kernel.js";
import { Timers } from "./script/timers.js";
import { Slots } from "./slots.js";

export interface Ending {
  status: EndStatus;
  value?: Json;
  error?: Failure;
}

interface Pending {
  /** The kernel's number for the request. */
  id: number;
  state: CallState;
  settle?: PreparedCall["settle"];
}

type Prepared = Asked & { message: CallMessage; call: PreparedCall };

const DELIVERIES_PER_TURN = 500;

/**
 * Drives one script to its end. The script gets one result at a time, and only when it has nothing else to do:
 * reused results first, in their recorded order, so that it takes the path it took before. No call starts while one
 * of those is still to be given, since the script may turn out not to want it.
 */
export class Engine {
  private ending?: Ending;
  private wake: () => void = () => {};
  private readonly slots: Slots;
  private readonly backlog: Backlog;
  private readonly occurrences = new Map<string, number>();
  private readonly reusable = new Queue<Pending>();
  private readonly toStart = new Queue<Pending & { call: PreparedCall; site: number; follows: number }>();
  private readonly live = new Map<number, { call: LiveCall; done: Promise<void> }>();
  private readonly finished = new Queue<Pending & { synced: Promise<void> }>();
  private readonly timers = new Timers(() => this.wake());

  constructor(
    private readonly host: ScriptHost,
    private readonly context: RunContext,
    private readonly recorder: Recorder,
    private readonly log: RunLog,
    /** Only a resume has one. */
    private readonly matcher?: (calls: Asked[]) => Match[],
  ) {
    this.slots = new Slots(context, recorder, (fault) => this.fail(failureOf(fault)));
    // More than the slots, since a call that prepares or backs off holds none.
    this.backlog = new Backlog(4 * context.options.concurrency + 16);
    recorder.onWriteFailure = (error) => this.fail(failureOf(error));
  }

  /** `begin` starts the script. No process of the run is alive when this resolves. */
  async run(begin: () => Promise<void>): Promise<Ending> {
    try {
      await begin();
      for (let turn = 1; !this.ending; turn++) {
        await this.step();
        if (turn % DELIVERIES_PER_TURN === 0) await nextTurn(); // Lets signals and controls in during a long replay.
      }
    } catch (error) {
      this.keepLogs();
      this.fail(this.host.failureAt(error));
    }
    const stragglers = [...this.live.values()].filter(({ call }) => !call.state.result);
    if (this.ending?.status === "completed" && stragglers.length > 0) {
      const labels = clip(stragglers.map(({ call }) => call.state.description.label).join(", "), 500);
      this.log.warnOnce(`the script returned without waiting for these calls, which were stopped: ${labels}`);
    }
    await Promise.all([...this.live.values()].map(({ done }) => done));
    await this.slots.spending.close();
    return this.ending as Ending;
  }

  abort(reason: string): void {
    this.end({ status: "aborted", error: { name: "AbortError", code: "aborted", message: reason } });
  }

  /** Throws if it cannot be done. */
  control(control: Control): void {
    if (this.ending) throw new UserError("the run is ending");
    if (control.type === "stop") {
      this.abort("stopped by the user");
    } else if (control.type === "set-aside") {
      const { waitingCount } = this.recorder.run;
      if (waitingCount === 0 || waitingCount < this.live.size) throw new UserError("the run has work under way");
      this.end({ status: "aborted", error: SET_ASIDE });
    } else if (control.type === "set-cap") {
      this.slots.spending.setCap(control.maxCost);
    } else if (!("call" in control)) {
      const paused = control.type === "pause";
      if (paused !== this.recorder.run.paused) this.recorder.emit({ type: "run_paused", paused });
      if (!paused) this.slots.wake();
    } else {
      const call = this.live.get(control.call)?.call;
      if (!call || call.state.result) throw new UserError(`call ${control.call} is not under way`);
      if (control.type === "approve") call.answer(control.answer);
      else call.interrupt(control.type === "stop-call" ? "stop" : "restart");
    }
  }

  private end(ending: Ending): void {
    if (this.ending) return;
    this.ending = ending;
    this.slots.close();
    this.timers.clearAll();
    for (const { call } of this.live.values()) call.interrupt("skip");
    this.wake();
  }

  private fail(error: Failure): void {
    this.end({ status: "failed", error });
  }

  private async step(): Promise<void> {
    const messages = this.host.takeMessages();
    if (messages.length > 0) return this.take(messages);

    if (!this.reusable.peek()) {
      if (this.recorder.dryRun && this.toStart.peek()) return this.abort("a dry run stops before its first call");
      for (let next = this.toStart.shift(); next; next = this.toStart.shift()) this.start(next, next.call, next);
    }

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
    if (timer !== undefined) return this.host.deliver({ id: timer });
    if (this.live.size === 0 && this.timers.isEmpty) {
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
        return this.fail(this.host.failureAt(error, "site" in message ? message.site : undefined));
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
        const error = this.host.locate(message.error);
        this.log.take({ ...message, error });
        if (this.context.options.failFast)
          this.fail({ ...error, message: `${message.scope} failed: ${error.message}` });
        return;
      }
      case "site":
        return this.host.addSite(message.stack);
      case "timer":
        return this.timers.set(message.id, message.ms);
      case "cancel":
        for (const { call } of this.live.values()) {
          if (call.state.description.key.startsWith(`${message.scope}/`)) call.interrupt("cancel");
        }
        return;
      case "load": {
        const { id, meta } = await this.host.loadChild(message);
        return this.host.deliver({ id: message.id, value: { id, meta: { name: meta.name } } });
      }
      case "return":
        if (isTooDeep(message.value ?? null))
          throw new RunFault("too-deep", `the result is nested more than ${MAX_JSON_DEPTH} levels deep`);
        return this.end({ status: "completed", value: message.value ?? null });
      case "throw":
        return this.fail(this.host.locate(message.error));
    }
  }

  /** The last things that a script logged are what explains the limit that it then hit. */
  private keepLogs(): void {
    const logs = this.host.takeMessages().filter((message) => message.op === "log");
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
      inputs: call.inputs,
      basis: call.basis,
      identity: { scope, name, content, occurrence, prompt: prompt.slice(0, 16) },
    };
  }

  private record(asked: Prepared[]): void {
    const { calls } = this.recorder.run;
    if (calls.length + asked.length > MAX_CALLS)
      throw new RunFault("call-cap", `a run can have at most ${MAX_CALLS} calls`);
    const matches = this.matcher?.(asked).map((match, position) => this.vouched(match, asked[position]?.call));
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
      const pending = { id: message.id, state: calls.at(-1) as CallState, settle: call.settle };
      if (pending.state.reused) this.reusable.insert(pending, ({ state }) => state.claims ?? 0);
      else this.toStart.push({ ...pending, call, site: message.site, follows: message.follows });
    });
  }

  private vouched(match: Match, call: PreparedCall | undefined): Match {
    const result = match.reused ? this.recorder.run.carried[match.claims ?? -1]?.result : undefined;
    const isDoubted = result?.value && call?.vouches?.(this.recorder.load(result.value), result.origin) === false;
    return isDoubted ? { claims: match.claims, reason: "no such answer was given" } : match;
  }

  private start(
    { id, state, settle }: Pending,
    prepared: PreparedCall,
    { site, follows }: { site: number; follows: number },
  ): void {
    const onResult = ({ error }: CallResult): void => {
      if (error && this.context.options.failFast) {
        this.fail({ ...error, message: `${state.description.label} failed: ${error.message}` });
      }
      const synced = this.recorder.sync().catch((cause) => this.fail(failureOf(cause)));
      this.finished.push({ id, state, settle, synced });
    };
    const call = new LiveCall(state, prepared, follows, this.context, this.recorder, this.slots);
    const follow = async (): Promise<void> => {
      try {
        await call.run(this.backlog, onResult);
      } catch (error) {
        this.fail(this.host.failureAt(error, site));
      }
      this.live.delete(state.index);
      this.wake();
    };
    this.live.set(state.index, { call, done: follow() });
  }

  private deliver({ id, state, settle }: Pending): void {
    const result = state.result as CallResult;
    const { value, error, spent, durationMs, retried, origin } = result;
    settle?.(result, state.identity);
    const { provider, model } = state.description;
    const whole = state.result?.wholeMessage;
    this.host.deliver({
      id,
      value: value && this.recorder.load(value),
      error: whole ? { ...error, message: String(this.recorder.load(whole)) } : error,
      wrote: wroteAt(result),
      ended: endedAt(result),
      spent,
      facts: { durationMs, retried, origin, provider, model },
    });
  }
}
