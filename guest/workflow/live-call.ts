import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { CallResult, Question, Ticket } from "../journal/events.js";
import { CallFailure, failureOf, RunFault } from "../journal/faults.js";
import { type CallState, spentBy } from "../journal/fold.js";
import { choiceFor } from "../journal/index.js";
import { callDirOf } from "../journal/location.js";
import { MOCK } from "../providers/index.js";
import { askDaemon, DaemonRefusal, hasDaemon } from "../support/ask-daemon.js";
import { UserError } from "../support/errors.js";
import { canonicalJson, type Json } from "../support/index.js";
import { clip, MB } from "../support/text.js";
import type { Backlog } from "./backlog.js";
import type { CallContext, PreparedCall, ProviderSession } from "./call.js";
import type { RunContext } from "./context.js";
import { Footprint } from "./footprint.js";
import type { Recorder } from "./recorder.js";
import type { Slots } from "./slots.js";

const ACTIVITY_LENGTH = 500;
/** The rest is in the call's raw output. */
const MAX_RECORDED_ACTIVITY = 2000;

type Interruption = "skip" | "stop" | "cancel" | "restart";

const STOPS: Partial<Record<Interruption, string>> = { stop: "stopped by the user", cancel: "stopped by the script" };

/** A call that is really run, from its wait for a slot to its line in the journal. */
export class LiveCall {
  /** It has none while it waits in the backlog. */
  private controller?: AbortController;
  private setOut?: () => void;
  private readonly facts: CallContext["facts"] = { wrote: false };
  private readonly footprint: Footprint;
  private dir?: string;
  private activityCount = 0;
  private takeAnswer?: (answer: string) => void;

  constructor(
    readonly state: CallState,
    private readonly prepared: PreparedCall,
    /** The tick at which the last call before it ended. */
    private readonly follows: number,
    private readonly context: RunContext,
    private readonly recorder: Recorder,
    private readonly slots: Slots,
  ) {
    this.footprint = new Footprint(prepared, this.facts, context.code, recorder);
  }

  /** `onResult` is called as the result is recorded, unless the run ends first. Rejects with a fault of the whole run. */
  async run(backlog: Backlog, onResult: (result: CallResult) => void): Promise<void> {
    const { provider } = this.state.description;
    if (provider === undefined) return this.attempt(onResult);
    await new Promise<void>((resolve) => {
      this.setOut = resolve;
      backlog.enter(provider, resolve);
    });
    return this.attempt(onResult).finally(() => backlog.leave(provider));
  }

  private async attempt(onResult: (result: CallResult) => void): Promise<void> {
    for (;;) {
      this.controller ??= new AbortController();
      const { signal } = this.controller;
      try {
        const { maxValueBytes } = this.context.options;
        if (Buffer.byteLength(this.prepared.prompt) > maxValueBytes) {
          throw new CallFailure("too-large", `the prompt is larger than ${maxValueBytes / MB} MB`);
        }
        this.guardWrites();
        const value = await this.perform(this.callContext(signal));
        return onResult(this.record({ value: this.recorder.store(value) }));
      } catch (error) {
        const interruption: Interruption | undefined = signal.reason;
        if (interruption === "skip") return this.skip();
        const stop = interruption && STOPS[interruption];
        if (stop) return onResult(this.record({ error: failureOf(new CallFailure("stopped", stop)) }));
        if (interruption !== "restart") {
          const result = this.record({ error: failureOf(error) });
          if (error instanceof CallFailure) return onResult(result);
          throw error;
        }
        this.recorder.emit({
          type: "call_retrying",
          index: this.state.index,
          error: { message: "restarted by the user" },
        });
      }
    }
  }

  interrupt(how: Interruption): void {
    const controller = this.controller ?? new AbortController();
    this.controller = how === "restart" && !controller.signal.aborted ? new AbortController() : controller;
    controller.abort(how);
    this.setOut?.();
  }

  answer(answer: string): void {
    const { question, description } = this.state;
    if (!this.takeAnswer || !question) throw new UserError(`${description.key} is not waiting for an answer`);
    this.takeAnswer(choiceFor(question.choices, answer));
  }

  /** Also after a failure, what it made is stored before anybody hears of it. */
  private async perform(context: CallContext): Promise<Json> {
    try {
      return await this.prepared.run(context);
    } finally {
      await this.footprint.end();
      await this.prepared.visit?.leave(context);
    }
  }

  private skip(): void {
    const { worktree, base, changes, kept } = this.facts;
    const made = changes || kept ? { worktree, base, changes, kept } : undefined;
    this.recorder.emit({ type: "call_skipped", index: this.state.index, made });
  }

  private record(outcome: Pick<CallResult, "value" | "error">): CallResult {
    const { index, usage, model, reason, startedAt } = this.state;
    const { generation, runId } = this.context.header;
    const message = outcome.error?.message;
    const isRedone = reason === "forced" && this.context.redoes;
    const before = isRedone ? undefined : this.recorder.run.carried[this.state.claims ?? -1]?.result;
    // Each call makes one. V8 gives an object that starts with a spread a shape of its own, which takes kilobytes.
    const result = {
      value: outcome.value,
      error: outcome.error,
      wholeMessage:
        message && this.recorder.secrets.mask(message) !== message ? this.recorder.store(message) : undefined,
      usage,
      ...this.facts,
      ...this.footprint.marks(outcome.error, before),
      follows: this.prepared.basis === "place" ? this.follows : undefined,
      model,
      durationMs: startedAt && Date.now() - startedAt,
      generation,
      spent: spentBy(this.recorder.run),
      origin: { runId, index },
    };
    // What follows a call that is redone must be redone too, which is just how a call that wrote is treated.
    if (isRedone) result.wrote = true;
    this.recorder.emit({ type: "call_ended", index, result });
    return result;
  }

  /** No reading of a script can tell all that it will ask for, so a run that must not write is checked call by call. */
  private guardWrites(): void {
    const how = this.context.options.refuseWrites && this.prepared.writes;
    if (how)
      throw new RunFault(
        "needs-approval",
        `"${this.state.description.label}" ${how}, and this run has no approval to write`,
      );
  }

  private callContext(signal: AbortSignal): CallContext {
    const { recorder, state } = this;
    const { index } = state;
    const context: CallContext = {
      index,
      signal,
      identity: state.identity,
      visit: this.prepared.visit,
      cwd: async () => (await this.prepared.visit?.enter(context)) ?? this.context.header.workspace,
      usage: () => state.usage,
      missed: (why) => recorder.emit({ type: "call_missed", index, why }),
      description: state.description,
      facts: this.facts,
      dir: () => this.folder(),
      spending: this.slots.spending,
      takeUpSession: (cwd) => {
        const { ticket } = state;
        if (ticket?.session?.cwd !== cwd || state.attempts > 0) return undefined;
        this.footprint.takeUp(ticket);
        return { id: ticket.id, key: ticket.session.key, cwd };
      },
      begin: async (provider, givesWay) => {
        const release = await this.slots.take(index, provider, signal, givesWay);
        const underWay = state.ticket?.session ? undefined : state.ticket;
        await this.footprint.begin();
        const travels = this.context.executor.remote && (provider !== undefined || this.prepared.visit !== undefined);
        const ticket = travels ? (underWay ?? this.newTicket()) : undefined;
        recorder.emit({ type: "call_started", index, writes: this.footprint.mayWrite || undefined, ticket });
        if (ticket) await recorder.sync(); // An attempt that the journal does not name could never be picked up.
        return { attempt: state.attempts, ticket: ticket?.id, release };
      },
      retrying: (error, session) =>
        recorder.emit({
          type: "call_retrying",
          index,
          error: failureOf(error),
          ticket: session && this.ticketFor(session),
        }),
      onUsage: (usage, model) => {
        recorder.emit({ type: "call_usage", index, usage, model });
        if (state.description.provider !== MOCK) this.slots.spending.record(usage, model);
      },
      onActivity: ({ kind, text }) => {
        if (this.activityCount++ >= MAX_RECORDED_ACTIVITY) return;
        recorder.emit({ type: "call_activity", index, activity: { kind, text: clip(text, ACTIVITY_LENGTH) } });
      },
      ask: (question, timeoutMs) =>
        hasDaemon() ? this.askByDaemon(question, timeoutMs, signal) : this.ask(question, timeoutMs, signal),
      askDaemon: (route, input) => this.askDaemon(route, input, signal),
    };
    return context;
  }

  /** With a random part, since two resumes of one run may both make this attempt, and must not share it. */
  private newTicket(): Ticket {
    const { identity, attempts } = this.state;
    const id = `${identity.content.slice(0, 12)}-${randomUUID().slice(0, 13)}-attempt-${attempts + 1}`;
    const { basis } = this.prepared;
    const base = typeof basis === "object" ? basis.head : undefined;
    return { id, generation: this.context.header.generation, began: this.recorder.tick, base };
  }

  private ticketFor({ id, key, cwd }: ProviderSession): Ticket {
    const { saw, began } = this.footprint.since;
    return { ...this.newTicket(), id, began, session: { key, cwd, saw } };
  }

  private folder(): string {
    if (this.dir) return this.dir;
    const dir = callDirOf(this.recorder.runDir, this.state.index);
    mkdirSync(dir, { recursive: true });
    writeFileSync(join(dir, "prompt.txt"), this.recorder.secrets.mask(this.prepared.prompt));
    this.dir = dir;
    return dir;
  }

  private async askDaemon(route: string, input: object, signal: AbortSignal): Promise<Json> {
    const { index } = this.state;
    const onNews = (question: Question | null): void => {
      if ((question !== null) === (this.state.status === "waiting")) return;
      this.recorder.emit(question ? { type: "call_waiting", index, question } : { type: "call_answered", index });
    };
    try {
      return await askDaemon(route, { runId: this.context.header.runId, call: index }, input, { signal, onNews });
    } catch (error) {
      throw error instanceof DaemonRefusal ? new CallFailure("refused", error.message) : error;
    }
  }

  private async askByDaemon(
    question: Question,
    timeoutMs: number | undefined,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { identity, reason } = this.state;
    // A resume takes up the question that its run left open, unless something that the answer could rest on is new.
    const isNew = ({ reused, result, question: asked }: CallState): boolean =>
      !reused && !asked && result !== undefined;
    const takesUp = reason === "never finished" && !this.recorder.run.calls.some(isNew);
    const answer = await this.askDaemon(
      "question",
      { ...question, key: canonicalJson(identity), timeoutMs, takesUp },
      signal,
    );
    return answer === null ? undefined : String(answer);
  }

  private ask(question: Question, timeoutMs: number | undefined, signal: AbortSignal): Promise<string | undefined> {
    let timer: NodeJS.Timeout | undefined;
    return new Promise<string | undefined>((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener("abort", () => reject(signal.reason));
      if (timeoutMs) timer = setTimeout(resolve, timeoutMs, undefined);
      this.takeAnswer = (answer) => {
        this.takeAnswer = undefined;
        resolve(answer);
      };
      this.recorder.emit({ type: "call_waiting", index: this.state.index, question });
    }).finally(() => {
      clearTimeout(timer);
      this.takeAnswer = undefined;
    });
  }
}
