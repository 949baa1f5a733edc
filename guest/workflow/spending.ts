import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Executor } from "../executors/index.js";
import type { Park } from "../journal/index.js";
import { CAP_PARK, costOfChain, type Usage } from "../journal/index.js";
import {
  type Cap,
  causeOfPark,
  type Intent,
  type ProviderFailure,
  Purse,
  parkAt,
  parkAtCap,
  type Settle,
} from "../meter/index.js";
import type { Billing } from "../providers/index.js";
import { codeOf } from "../support/index.js";
import type { RunHost } from "./hosts/run-host.js";
import type { ResolvedOptions } from "./options.js";
import type { Recorder } from "./recorder.js";

const POLL_MS = 1000;
/** A daemon that is away must not hold up a run whose calls do not need it. */
const REPLY_WAIT_MS = 1000;

export interface SpendingContext {
  recorder: Recorder;
  options: ResolvedOptions;
  host: Pick<RunHost, "ledger">;
  executor: Pick<Executor, "isRemote">;
  warn(message: string): void;
}

/** Keeps a run to its cap and to those of its project, and sees that the ledger hears of all that it spends. */
export class Spending {
  private readonly purse = new Purse();
  private readonly recorder: Recorder;
  /** This ends the requests to the ledger. */
  private readonly closing = new AbortController();
  /** The cap that a gateway says is reached. A gateway has caps of its own. */
  private refusal?: Park;
  private timer?: NodeJS.Timeout;
  private lastReply?: Promise<unknown>;

  constructor(
    private readonly context: SpendingContext,
    private readonly onChange: () => void,
  ) {
    this.recorder = context.recorder;
    setMaxListeners(0, this.closing.signal);
  }

  /** This is read from the journal, since it can be changed while the run goes on. */
  private get maxCost(): number | undefined {
    return this.recorder.run.header?.options.maxCost as number | undefined;
  }

  get billing(): Billing {
    const [{ header, meta }, { prices, backoffMs }] = [this.recorder.run, this.context.options];
    return {
      run: String(header?.firstRunId),
      workflow: meta?.name ?? "",
      prices,
      maxCost: this.maxCost,
      backOffMs: backoffMs,
    };
  }

  /** Says whether a call that costs money may start. If none may, it parks the run. */
  allows(): boolean {
    const park = parkAt(this.caps()) ?? this.refusal;
    if (!park) return true;
    const parked = this.recorder.run.parked.get(CAP_PARK);
    // The sum still grows as the last requests end, which is no news. Another cap is.
    if (!parked || causeOfPark(park) !== causeOfPark(parked))
      this.recorder.emit({ type: "run_parked", provider: CAP_PARK, ...park });
    return false;
  }

  admit(intent: Intent, signal: AbortSignal): Promise<Settle> {
    return this.purse.admit(() => this.caps(), intent, signal);
  }

  /** Resolves when the ledger has said whether a cap is reached, with all that it was told counted. */
  async settled(): Promise<void> {
    if (!this.lastReply) this.checkCaps();
    await this.lastReply;
  }

  /** Call this when `usage` is in the journal. */
  record(usage: Usage, model: string = ""): void {
    const { host, executor, warn } = this.context;
    const passedGateway = !usage.selfReported && !executor.isRemote;
    try {
      this.awaitReply(host.ledger.add(this.billing, { usage, model, passedGateway }, this.closing.signal), false);
    } catch (error) {
      warn(`the ledger cannot be written, so "agent-compose usage" will miss this run (${codeOf(error)})`);
    }
  }

  /** Notes that an attempt's request was refused at a cap. */
  refused({ message, retryAt, cap }: ProviderFailure): void {
    const { host, executor, options } = this.context;
    if (parkAt(this.caps())) return;
    const park = { reason: message, until: retryAt, cap };
    // A worker's gateway cannot be asked, so an attempt has to find out.
    if (executor.isRemote)
      this.hold(park, () => this.lift(), Math.min(options.parkMs, (retryAt ?? Infinity) - Date.now()));
    else if (host.ledger.capReached) this.hold(park);
  }

  setCap(maxCost: number): void {
    this.recorder.emit({ type: "cap_changed", maxCost });
    this.lift();
  }

  /** Lets calls try again, unless the run's own cap is reached. */
  lift(): void {
    clearTimeout(this.timer);
    this.refusal = undefined;
    if (!parkAt(this.caps()) && this.recorder.run.parked.has(CAP_PARK))
      this.recorder.emit({ type: "run_woke", provider: CAP_PARK });
    this.onChange();
  }

  async close(): Promise<void> {
    await this.lastReply;
    this.closing.abort();
    clearTimeout(this.timer);
  }

  private get runId(): string {
    return String(this.recorder.run.header?.runId);
  }

  private caps(): Cap[] {
    const { maxCost: usd } = this;
    if (usd === undefined) return [];
    const park = (spent: number): Park => parkAtCap({ usd, spent, isInComposeFile: false }, this.runId);
    return [{ id: "run", usd, spent: () => costOfChain(this.recorder.run), park }];
  }

  private hold(park: Park, then: () => void = () => this.checkCaps(), afterMs: number = POLL_MS): void {
    // A gateway knows a chain of resumes by its first run, and a person has to resume this one.
    this.refusal = park.cap ? parkAtCap(park.cap, this.runId, park.until) : park;
    clearTimeout(this.timer);
    if (!this.closing.signal.aborted) this.timer = setTimeout(then, afterMs);
    this.onChange();
  }

  private checkCaps(): void {
    this.awaitReply(this.context.host.ledger.capReached?.(this.billing, this.closing.signal), true);
  }

  /** `lastReply` never rejects, and takes a moment at most. The reply counts whenever it comes. */
  private awaitReply(reply: Promise<Park | undefined> | undefined, mayLift: boolean): void {
    const taken = reply
      ?.catch(() => this.refusal)
      .then((park) => {
        if (this.closing.signal.aborted) return;
        if (park) this.hold(park);
        else if (this.refusal && mayLift) this.lift();
      });
    if (taken) this.lastReply = Promise.race([taken, sleep(REPLY_WAIT_MS, undefined, { ref: false })]);
  }
}
