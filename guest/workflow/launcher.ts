import type { CallResult, CallState, Control } from "../journal/index.js";
import { checkShown, choiceFor, idOfQuestion } from "../journal/index.js";
import { clip, UserError } from "../support/index.js";
import { Backlog } from "./backlog.js";
import type { PreparedCall } from "./call.js";
import type { RunContext } from "./context.js";
import { LiveCall } from "./live-call.js";
import { Slots } from "./slots.js";

/** A call that cannot be reused. */
export interface CallToStart {
  state: CallState;
  prepared: PreparedCall;
  /** The tick at which the last call before it ended. */
  follows: number;
}

/** Runs the calls that the engine cannot reuse. */
export interface Launcher {
  /** The number of calls that are under way. */
  readonly size: number;
  /** Resolves when the call has ended. It rejects with a fault of the whole run. */
  start(call: CallToStart, onResult: (result: CallResult) => void): Promise<void>;
  /** Carries out a control that does not end the run. It throws if that cannot be done. */
  control(control: Control): void;
  /** Stops the calls in a scope, and below it. */
  cancel(scope: string): void;
  /** Stops every call, and starts no other. */
  stop(): void;
  /** Resolves when no process of the run is alive. */
  close(hasCompleted: boolean): Promise<void>;
}

export class CallLauncher implements Launcher {
  private readonly slots: Slots;
  private readonly backlog: Backlog;
  private readonly live = new Map<number, { call: LiveCall; done: Promise<void> }>();

  /** `onFault` ends the run, as when its budget is used up. */
  constructor(
    private readonly context: RunContext,
    onFault: (fault: Error) => void,
  ) {
    this.slots = new Slots(context, onFault);
    // The backlog lets in more calls than there are slots, since a call that prepares or backs off holds none.
    this.backlog = new Backlog(4 * context.options.concurrency + 16);
  }

  get size(): number {
    return this.live.size;
  }

  start({ state, prepared, follows }: CallToStart, onResult: (result: CallResult) => void): Promise<void> {
    const call = new LiveCall(state, prepared, follows, this.context, this.slots);
    const done = call.run(this.backlog, onResult).finally(() => this.live.delete(state.index));
    this.live.set(state.index, { call, done });
    return done;
  }

  control(control: Control): void {
    const { recorder, host } = this.context;
    if (control.type === "set-cap") {
      this.slots.spending.setCap(control.maxCost);
    } else if (!("call" in control)) {
      const paused = control.type === "pause";
      const { redo } = control;
      if (redo && recorder.run.redo && redo !== recorder.run.redo)
        throw new UserError(`a${recorder.run.redo} is being redone already`);
      if (paused !== recorder.run.paused || redo !== recorder.run.redo)
        recorder.emit({ type: "run_paused", paused, redo });
      if (!paused) this.slots.wake();
    } else {
      const call = this.live.get(control.call)?.call;
      if (!call || call.state.result) throw new UserError(`call ${control.call} is not under way`);
      const { question, description } = call.state;
      if (control.type === "approve" && question) checkShown(idOfQuestion(question), control.shown);
      if (control.type !== "approve") call.interrupt(control.type === "stop-call" ? "stop" : "restart");
      else if (!question || !host.answer(control.call, choiceFor(question.choices, control.answer), control))
        throw new UserError(`${description.key} is not waiting for an answer`);
    }
  }

  cancel(scope: string): void {
    for (const { call } of this.live.values())
      if (call.state.description.key.startsWith(`${scope}/`)) call.interrupt("cancel");
  }

  stop(): void {
    this.slots.close();
    for (const { call } of this.live.values()) call.interrupt("skip");
  }

  async close(hasCompleted: boolean): Promise<void> {
    const live = [...this.live.values()];
    const labels = live.filter(({ call }) => !call.state.result).map(({ call }) => call.state.description.label);
    if (hasCompleted && labels.length > 0)
      this.context.warn(
        `the script returned without waiting for these calls, which were stopped: ${clip(labels.join(", "), 500)}`,
      );
    await Promise.allSettled(live.map(({ done }) => done));
    await this.slots.spending.close();
  }
}
