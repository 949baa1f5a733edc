import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { CallResult, Ticket } from "../journal/events.js";
import { CallFailure, failureOf, RunFault } from "../journal/faults.js";
import { type CallState, spentBy } from "../journal/fold.js";
import { callDirOf } from "../journal/location.js";
import { MOCK } from "../providers/index.js";
import { canonicalJson, clip, MB } from "../support/index.js";
import type { Backlog } from "./backlog.js";
import {
  type CallContext,
  type CallOutcome,
  NO_EFFECT,
  type PreparedCall,
  type ProviderSession,
  performCall,
  type Turn,
  type Workplace,
} from "./call.js";
import type { RunContext } from "./context.js";
import { writeTickOf } from "./resume/rules.js";
import type { Slots } from "./slots.js";
import { InWorkspace } from "./workplaces.js";

const ACTIVITY_LENGTH = 500;
/** The rest is in the call's raw output. */
const MAX_RECORDED_ACTIVITY = 2000;

type Interruption = "skip" | "stop" | "cancel" | "restart";

const STOPS: Partial<Record<Interruption, string>> = { stop: "stopped by the user", cancel: "stopped by the script" };

/** A call that is really run, from its wait for a slot to its line in the journal. */
export class LiveCall {
  /** A call has no controller while it waits in the backlog. */
  private controller?: AbortController;
  private leaveBacklog?: () => void;
  /** Lets the next call of its line in the backlog set out. */
  private makeRoom?: () => void;
  private started?: { tick: number; snapshot: number };
  private dir?: string;
  private activityCount = 0;

  constructor(
    readonly state: CallState,
    private readonly prepared: PreparedCall,
    /** The tick at which the last call before it ended. */
    private readonly follows: number,
    private readonly context: RunContext,
    private readonly slots: Slots,
  ) {}

  /** `onResult` is called as the result is recorded, unless the run ends first. Rejects with a fault of the whole run. */
  async run(backlog: Backlog, onResult: (result: CallResult) => void): Promise<void> {
    const { provider } = this.state.description;
    if (provider === undefined) return this.runToEnd(onResult);
    // Calls that may be reused have a line of their own, so that those which are parked hold none of them up.
    const line = this.mayBeReused ? "" : provider;
    this.makeRoom = () => {
      this.makeRoom = undefined;
      backlog.leave(line);
    };
    await new Promise<void>((resolve) => {
      this.leaveBacklog = resolve;
      backlog.enter(line, resolve);
    });
    return this.runToEnd(onResult).finally(() => this.makeRoom?.());
  }

  private get mayBeReused(): boolean {
    return this.prepared.isCached === true || this.state.reason === "to be rechecked";
  }

  interrupt(how: Interruption): void {
    const controller = this.controller ?? new AbortController();
    this.controller = how === "restart" && !controller.signal.aborted ? new AbortController() : controller;
    controller.abort(how);
    this.leaveBacklog?.();
  }

  private async runToEnd(onResult: (result: CallResult) => void): Promise<void> {
    const [{ recorder }, { index }] = [this.context, this.state];
    const workplace = this.prepared.workplace ?? new InWorkspace(this.prepared, this.context);
    for (;;) {
      this.controller ??= new AbortController();
      const { signal } = this.controller;
      const outcome = await this.perform(this.callContext(workplace, signal));
      const interruption: Interruption | undefined = outcome.error === undefined ? undefined : signal.reason;
      if (interruption === "skip") return recorder.emit({ type: "call_skipped", index, saved: outcome.saved });
      if (interruption === "restart") {
        recorder.emit({ type: "call_retrying", index, error: { message: "restarted by the user" } });
        continue;
      }
      const error = interruption ? new CallFailure("stopped", String(STOPS[interruption])) : outcome.error;
      const result = this.record({ ...outcome, error });
      if (error !== undefined && !(error instanceof CallFailure)) throw error;
      return onResult(result);
    }
  }

  private async perform(context: CallContext): Promise<CallOutcome> {
    const error = this.refusal();
    if (error) return { error, effect: NO_EFFECT };
    const outcome = await performCall(this.prepared, context, () => this.start().snapshot);
    this.context.code.expire();
    return outcome;
  }

  private refusal(): Error | undefined {
    const [{ maxValueBytes, refuseWrites }, { prompt, writes }] = [this.context.options, this.prepared];
    if (Buffer.byteLength(prompt) > maxValueBytes)
      return new CallFailure("too-large", `the prompt is larger than ${maxValueBytes / MB} MB`);
    // No reading of a script can tell all that it will ask for, so a run that must not write is checked call by call.
    if (!refuseWrites || !writes) return undefined;
    return new RunFault(
      "needs-approval",
      `"${this.state.description.label}" ${writes}, and this run has no approval to write`,
    );
  }

  /** Returns the moment from which the call has seen the workspace. It is fixed when first asked for. */
  private start(): NonNullable<LiveCall["started"]> {
    this.started ??= { tick: this.context.recorder.tick, snapshot: this.context.code.position };
    return this.started;
  }

  private record(outcome: CallOutcome): CallResult {
    const { recorder, header, code, resume } = this.context;
    const { index, usage, model, reason, startedAt, claims = -1, outcome: answered } = this.state;
    const error = outcome.error === undefined ? undefined : failureOf(outcome.error);
    const isMasked = error && recorder.secrets.mask(error.message) !== error.message;
    const { environment } = this.prepared;
    const ended = recorder.tick + 1;
    const wrote = writeTickOf(outcome, ended, {
      isRedone: reason === "forced" && Boolean(resume?.redo?.length),
      previous: code.isTracked ? recorder.run.carried[claims]?.result : undefined,
    });
    const result: CallResult = {
      value: error ? undefined : recorder.store(outcome.value ?? null),
      error,
      wholeMessage: isMasked ? recorder.store(error.message) : undefined,
      trace: outcome.trace && !error ? recorder.store(outcome.trace) : undefined,
      effect: outcome.effect,
      ticks: {
        began: this.start().tick,
        ended,
        wrote,
        follows: this.prepared.dependsOn?.kind === "position" ? this.follows : undefined,
      },
      saved: outcome.saved,
      details: environment || answered ? { ...outcome.details, environment, outcome: answered } : outcome.details,
      usage: outcome.usage ?? usage,
      model,
      durationMs: startedAt && Date.now() - startedAt,
      spent: spentBy(recorder.run),
      origin: { runId: header.runId, index },
    };
    recorder.emit({ type: "call_ended", index, result });
    return result;
  }

  private callContext(workplace: Workplace, signal: AbortSignal): CallContext {
    const [{ recorder, header, host }, { state }] = [this.context, this];
    const { index, identity, description } = state;
    const context: CallContext = {
      runId: header.runId,
      index,
      signal,
      identity,
      description,
      workplace,
      spending: this.slots.spending,
      usage: () => state.usage,
      toRecheck: state.reason === "to be rechecked" ? recorder.run.carried[state.claims ?? -1]?.result : undefined,
      missed: (reason) => {
        this.makeRoom?.();
        recorder.emit({ type: "call_missed", index, reason });
      },
      dir: () => this.folder(),
      continueSession: (cwd) => {
        const { ticket } = state;
        if (ticket?.session?.cwd !== cwd || state.attempts > 0) return undefined;
        // The session has seen all that its earlier run showed it.
        this.started = { tick: ticket.began, snapshot: ticket.session.snapshot };
        return { id: ticket.id, key: ticket.session.key, cwd };
      },
      begin: (turn = {}) => this.begin(turn, workplace, signal),
      retrying: (error, session) =>
        recorder.emit({
          type: "call_retrying",
          index,
          error: failureOf(error),
          ticket: session && this.ticketFor(session),
        }),
      onUsage: (usage, model) => {
        recorder.emit({ type: "call_usage", index, usage, model });
        if (description.provider !== MOCK) this.slots.spending.record(usage, model);
      },
      onActivity: ({ kind, text }) => {
        if (this.activityCount++ >= MAX_RECORDED_ACTIVITY) return;
        recorder.emit({ type: "call_activity", index, activity: { kind, text: clip(text, ACTIVITY_LENGTH) } });
      },
      showQuestion(question) {
        if (state.status !== "waiting") recorder.emit({ type: "call_waiting", index, question });
      },
      showOutcome: (outcome) => recorder.emit({ type: "call_answered", index, outcome }),
      ask: (question, timeoutMs) =>
        host.ask(context, { ...question, timeoutMs, key: canonicalJson(identity), isRepeat: this.repeatsQuestion() }),
    };
    return context;
  }

  private async begin(
    { provider, givesWay, isRecheck, whenAdmitted }: Turn,
    workplace: Workplace,
    signal: AbortSignal,
  ): ReturnType<CallContext["begin"]> {
    const [{ recorder }, { state }, { index }] = [this.context, this, this.state];
    const release = await this.slots.take(index, provider, signal, givesWay);
    try {
      await whenAdmitted?.();
      await workplace.enter(signal);
    } catch (error) {
      release();
      throw error;
    }
    this.start();
    const underWay = isRecheck || state.ticket?.session ? undefined : state.ticket;
    const ticket = workplace.runner.isRemote
      ? (underWay ?? this.newTicket(workplace instanceof InWorkspace))
      : undefined;
    if (isRecheck) recorder.emit({ type: "call_rechecking", index });
    else {
      recorder.emit({ type: "call_started", index, writes: workplace.mayWriteWorkspace || undefined, ticket });
      if (ticket) await recorder.sync(); // An attempt that the journal does not name could never be picked up.
    }
    return { attempt: state.attempts, ticket: ticket?.id, release };
  }

  /** A resume repeats the question that its run left open, unless something that the answer could rest on is new. */
  private repeatsQuestion(): boolean {
    const isNew = ({ reused, result, question }: CallState): boolean => !reused && !question && result !== undefined;
    return this.state.reason === "never finished" && !this.context.recorder.run.calls.some(isNew);
  }

  /** The id has a random part, since two resumes of one run may both make this attempt, and must not share it. */
  private newTicket(seesWorkspace: boolean): Ticket {
    const [{ identity, attempts }, { dependsOn }] = [this.state, this.prepared];
    const id = `${identity.content.slice(0, 12)}-${randomUUID().slice(0, 13)}-attempt-${attempts + 1}`;
    const { recorder, code } = this.context;
    if (seesWorkspace) return { id, began: recorder.tick, snapshot: code.position };
    return { id, began: recorder.tick, base: dependsOn?.kind === "commit" ? dependsOn.head : undefined };
  }

  private ticketFor({ id, key, cwd }: ProviderSession): Ticket {
    const { tick, snapshot } = this.start();
    return { ...this.newTicket(true), id, began: tick, session: { key, cwd, snapshot } };
  }

  private folder(): string {
    if (this.dir) return this.dir;
    const { runDir, secrets } = this.context.recorder;
    const dir = callDirOf(runDir, this.state.index);
    mkdirSync(dir, { recursive: true });
    writeFileSync(join(dir, "prompt.txt"), secrets.mask(this.prepared.prompt));
    this.dir = dir;
    return dir;
  }
}
