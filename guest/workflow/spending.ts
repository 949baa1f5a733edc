import { setMaxListeners } from "node:events";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Executor } from "../executors/index.js";
import { CAP_PARK, costOfChain, type Park, type RunHeader, type Usage } from "../journal/index.js";
import {
  addToHostLedger,
  type Cap,
  type Intent,
  type ProviderFailure,
  Purse,
  parkAt,
  type Settle,
  sendUpstream,
} from "../meter/index.js";
import { type Billing, payerHeaders } from "../providers/index.js";
import { codeOf, SANDBOX_ENV, setting } from "../support/index.js";
import { formatUsd } from "../support/money/index.js";
import type { ResolvedOptions } from "./options.js";
import type { Recorder } from "./recorder.js";

const POLL_MS = 1000;
/** A daemon that is away must not hold up a run whose calls do not need it. */
const TELL_WAIT_MS = 1000;

export interface Spender {
  header: RunHeader;
  options: ResolvedOptions;
  executor: Executor;
  warn(message: string): void;
}

/** Keeps a run to its cap and to those of its project, and sees that the ledger hears of all that it spends. */
export class Spending {
  private readonly purse = new Purse();
  private readonly gateway = setting(SANDBOX_ENV.gatewayUrl);
  /** Ends the requests to the gateway. */
  private readonly closing = new AbortController();

  /** The word of a gateway, which has caps of its own. */
  private refusal?: Park;
  private timer?: NodeJS.Timeout;
  private told?: Promise<unknown>;

  constructor(
    private readonly context: Spender,
    private readonly recorder: Recorder,
    private readonly onChange: () => void,
  ) {
    setMaxListeners(0, this.closing.signal);
  }

  /** As the journal has it, since it can be changed while the run goes on. */
  private get maxCost(): number | undefined {
    return this.recorder.run.header?.options.maxCost as number | undefined;
  }

  get billing(): Billing {
    const { header, options } = this.context;
    const workflow = this.recorder.run.meta?.name ?? "";
    return {
      run: header.firstRunId,
      workflow,
      prices: options.prices,
      maxCost: this.maxCost,
      backOffMs: options.backoffMs,
    };
  }

  /** Whether a call that costs money may start. If none may, the run is parked. */
  allows(): boolean {
    const park = parkAt(this.caps()) ?? this.refusal;
    if (!park) return true;
    const [reason, parked] = [this.named(park.reason), this.recorder.run.parked.get(CAP_PARK)];
    // The sum still grows as the last requests end, which is no news. Another cap is.
    const capIn = (text: string = ""): string => text.replace(/\$[\d,.]+ of /, "");
    if (capIn(reason) !== capIn(parked?.reason))
      this.recorder.emit({ type: "run_parked", provider: CAP_PARK, until: park.until, reason });
    return false;
  }

  admit(intent: Intent, signal: AbortSignal): Promise<Settle> {
    return this.purse.admit(() => this.caps(), intent, signal);
  }

  /** Resolves when the gateway has said whether a cap is reached, with all that it was told counted. */
  async settled(): Promise<void> {
    if (this.gateway) await (this.told ?? this.tell({}));
  }

  /** Call when `usage` is in the journal. */
  record(usage: Usage, model: string = ""): void {
    if (!this.gateway) {
      try {
        addToHostLedger({ workflow: this.billing.workflow, model, usage });
      } catch (error) {
        this.context.warn(
          `the ledger cannot be written, so "agent-compose usage" will miss this run (${codeOf(error)})`,
        );
      }
    } else if (usage.selfReported || this.context.executor.remote) void this.tell({ usage, model });
  }

  /** An attempt's request was refused at a cap. */
  refused({ message, retryAt }: ProviderFailure): void {
    if (parkAt(this.caps())) return;
    const park = { reason: message.replace(/^\w+: /, ""), until: retryAt };
    // A worker's gateway cannot be asked, so an attempt has to find out.
    if (this.context.executor.remote)
      this.hold(park, () => this.lift(), Math.min(this.context.options.parkMs, (retryAt ?? Infinity) - Date.now()));
    else if (this.gateway) this.hold(park);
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
    await this.told;
    this.closing.abort();
    clearTimeout(this.timer);
  }

  private caps(): Cap[] {
    const { maxCost: usd } = this;
    if (usd === undefined) return [];
    const fix = `To go on, run "agent-compose workflow resume ${this.context.header.runId} --max-cost N"`;
    const park = (spent: number): Park => ({
      reason: `the budget of this run is used up: ${formatUsd(spent)} of ${formatUsd(usd)}. ${fix}`,
    });
    return [{ id: "run", usd, spent: () => costOfChain(this.recorder.run), park }];
  }

  /** A gateway knows a chain of resumes by its first run. */
  private named(reason: string): string {
    const { firstRunId, runId } = this.context.header;
    return reason.replace(`resume ${firstRunId} `, `resume ${runId} `);
  }

  private hold(park: Park, then: () => unknown = () => this.tell({}), afterMs: number = POLL_MS): void {
    this.refusal = park;
    clearTimeout(this.timer);
    if (!this.closing.signal.aborted) this.timer = setTimeout(then, afterMs);
    this.onChange();
  }

  /** It never rejects, and takes a moment at most. The answer counts whenever it comes. */
  private tell(spent: { usage?: Usage; model?: string }): Promise<unknown> {
    const { signal } = this.closing;
    const headers = { authorization: `Bearer ${setting(SANDBOX_ENV.token)}`, ...payerHeaders(this.billing) };
    const asking = sendUpstream(new URL(`${this.gateway}/spent`), {
      method: "POST",
      headers,
      body: JSON.stringify(spent),
      signal,
    })
      .then((answer) => json(answer) as Promise<{ park?: Park }>)
      .catch(() => ({ park: this.refusal }))
      .then(({ park }) => {
        if (signal.aborted) return;
        if (park) this.hold(park);
        else if (this.refusal && !spent.usage) this.lift();
      });
    this.told = Promise.race([asking, sleep(TELL_WAIT_MS, undefined, { ref: false })]);
    return this.told;
  }
}
