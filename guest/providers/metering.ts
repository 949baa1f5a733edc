import {
  CUT_OFF,
  type Environment,
  type Forwarding,
  loadPricer,
  type Metered,
  type ModelServices,
  OUTPUT_LIMIT,
  PAYER_HEADERS,
  PROTOCOL_NAMES,
  PROTOCOLS,
  type Prices,
  type Protocol,
  type ProviderFailure,
  pointingAt,
  pricerOf,
  refusal,
  Tap,
  type Tokens,
  upstreamIn,
} from "../meter/index.js";
import type { SandboxSettings } from "../support/index.js";
import { clip } from "../support/index.js";
import type { Adapter, OwnWay } from "./adapter.js";
import type { AgentRequest, AttemptHooks, Billing } from "./provider.js";
import { isPassedThrough } from "./registry.js";
import { servicesFor, unset } from "./variables.js";

const STOPPED = "agent-compose has ended this attempt, and decides what follows";

function ownWayOf(adapter: Adapter, request: AgentRequest, services: ModelServices, sandbox: SandboxSettings): OwnWay {
  if (sandbox.gatewayUrl) return !request.recheck && isPassedThrough(request.provider, sandbox) && "its protocols";
  // Nothing says that a custom program would follow the variable which names an endpoint.
  if (!adapter.command) return "all protocols";
  // A recheck needs no key, but settings of the user's own may still lead the program elsewhere.
  if (request.recheck)
    return adapter.goesOwnWay?.({ ...process.env, ...pointingAt("", "none") }, true, request) ?? false;
  return (
    adapter.goesOwnWay?.(
      process.env,
      adapter.protocols.some((protocol) => services[protocol]),
      request,
    ) ?? false
  );
}

export function payerHeaders({ run, workflow }: Pick<Billing, "run" | "workflow">): Record<string, string> {
  return { [PAYER_HEADERS.run]: run, [PAYER_HEADERS.workflow]: Buffer.from(clip(workflow, 200)).toString("base64url") };
}

/** Counts what one attempt uses, and knows how its requests to the model came out. */
export class Metering {
  readonly services: ModelServices;
  readonly ownWay: OwnWay;
  /** Those that the program is given a placeholder for, in the place of a key. */
  readonly protocols: Protocol[];
  private readonly prices: Prices;
  private tap?: Tap;
  private counting: Promise<void> = Promise.resolve();
  /** The program's own requests go through the tap. */
  private isSeen = false;
  private last?: Metered;
  private lastTurn?: Metered;
  private cap?: ProviderFailure;

  constructor(
    private readonly adapter: Adapter,
    private readonly request: AgentRequest,
    private readonly hooks: AttemptHooks,
    private readonly sandbox: SandboxSettings,
    private readonly tracing: Pick<Forwarding, "copy" | "replay">,
  ) {
    this.services = { ...(request.recheck && { [request.recheck.protocol]: "" }), ...servicesFor(sandbox) };
    this.ownWay = ownWayOf(adapter, request, this.services, sandbox);
    // In a sandbox, one that is not set up is there too, so that the gateway can say which key is missing.
    this.protocols = PROTOCOL_NAMES.filter((protocol) => sandbox.gatewayUrl || protocol in this.services).filter(
      (protocol) => !this.ownWay || (this.ownWay === "its protocols" && !this.isOwn(protocol)),
    );
    this.prices = { ...sandbox.prices, ...request.billing?.prices };
  }

  /** Resolves to the variables that lead the program through the tap. */
  async open(): Promise<Environment> {
    if (this.protocols.length === 0) return {};
    const [{ billing }, { copy, replay }] = [this.request, this.tracing];
    const inSandbox = this.sandbox.gatewayUrl !== undefined;
    this.tap = await Tap.open(
      {
        copy,
        replay:
          replay &&
          ((asked) => {
            this.isSeen = true;
            return replay(asked);
          }),
        upstreamOf: (protocol) => {
          const upstream = this.protocols.includes(protocol) ? upstreamIn(protocol, [process.env]) : undefined;
          this.isSeen ||= this.isOwn(protocol);
          return upstream && inSandbox
            ? { ...upstream, origin: this.services[protocol], headers: billing && payerHeaders(billing) }
            : upstream;
        },
        pricer: () => loadPricer(this.prices),
        admit: this.hooks.admit,
        backOffMs: inSandbox ? undefined : billing?.backOffMs,
        record: (metered) => this.take(metered),
        // The engine does the waiting, with no slot held. A bad request is the one thing that no program repeats.
        retell: (refused) =>
          this.adapter.retriesByItself && refused.failure.code !== "too-large" && refused.status !== 400
            ? refusal(400, STOPPED)
            : refused,
      },
      this.sandbox.token,
    );
    const direct = [process.env.NO_PROXY ?? process.env.no_proxy, "127.0.0.1"].filter(Boolean).join(",");
    const real = this.protocols.flatMap((protocol) => [...PROTOCOLS[protocol].keys, ...PROTOCOLS[protocol].endpoints]);
    return {
      ...unset(real),
      ...pointingAt(this.tap.origin, this.tap.key, this.protocols),
      ...(direct.startsWith("*,") ? {} : { NO_PROXY: direct, no_proxy: direct }),
    };
  }

  /** Takes the program's own count, which stands only where the gateway is bypassed. */
  count(tokens: Tokens, model: string | undefined = this.request.model): void {
    if (this.isSeen) return;
    this.counting = this.counting.then(async () => {
      const price = model ? await loadPricer(this.prices) : pricerOf();
      this.hooks.onUsage({ ...price(tokens, [model, this.request.model]), selfReported: true }, model);
    });
  }

  /** Resolves when all that the attempt used is recorded. */
  async close(): Promise<void> {
    await this.tap?.close();
    await this.counting;
  }

  /** Why an answer that the program takes for whole is not. `doubted`: its output leaves that open. */
  faultInAnswer(doubted: boolean): ProviderFailure | undefined {
    // A recheck's replies were whole when they were recorded.
    if (this.request.recheck) return undefined;
    const turn = this.lastTurn ?? this.last;
    if (turn?.end) return turn.end === "limit" ? OUTPUT_LIMIT : undefined;
    return doubted || (turn?.isTurn && turn.failure?.code === "cut-off" && !turn.wasDropped) ? CUT_OFF : undefined;
  }

  /** The program's account of its failure, as far as the wire bears it out. */
  causeOf(told: ProviderFailure): ProviderFailure {
    const { last, lastTurn } = this;
    const onWire = this.cap ?? [last, lastTurn].find((one) => one?.failure && !one.wasDropped)?.failure;
    if (onWire) return onWire;
    if (last?.end === "limit") return OUTPUT_LIMIT;
    return told.byWording && last?.end ? { code: "crash", message: told.message } : told;
  }

  private isOwn(protocol: Protocol): boolean {
    return this.adapter.protocols.includes(protocol);
  }

  private take(metered: Metered): void {
    const { protocol, usage, model, isTurn, sentAt } = metered;
    if (usage) this.hooks.onUsage(usage, model);
    if (metered.failure?.code === "cap") this.cap = metered.failure;
    // Any other request is a tool's, or a custom program's, which deals with its own failures.
    if (!this.isOwn(protocol)) return;
    if (sentAt > (this.last?.sentAt ?? 0)) this.last = metered;
    if (isTurn && sentAt > (this.lastTurn?.sentAt ?? 0)) this.lastTurn = metered;
  }
}
