export { askWhole, hostAccount } from "./ask-whole.js";
export { DEFAULT_BACK_OFF_MS } from "./back-off.js";
export { causeOfPark, parkAtCap } from "./cap-park.js";
export {
  type Account,
  CUT_OFF,
  exchange,
  isModelRoute,
  type Metered,
  type ModelRequest,
  refusal,
  type WholeReply,
} from "./exchange.js";
export { isAboutContent, isSetUpFault, OUTPUT_LIMIT, type ProviderFailure } from "./failures.js";
export {
  answerWith,
  type Forwarding,
  forward,
  keysShown,
  PAYER_HEADERS,
  pointingAt,
  type ReplyCopy,
  requestBody,
  sendHead,
} from "./forward.js";
export {
  addToHostLedger,
  dayOf,
  hostLedger,
  LEDGER_KEYS,
  type LedgerEntry,
  type LedgerKey,
  type LedgerTotal,
  nextDay,
  totalsBy,
} from "./ledger.js";
export { loadPricer, MAX_USD, type Prices, pricerOf, priceSchema, type Tokens } from "./prices.js";
export {
  type Access,
  accessOf,
  type Environment,
  hasReseller,
  keyHeaders,
  type ModelServices,
  PROTOCOL_NAMES,
  PROTOCOLS,
  type Protocol,
  servicesIn,
  servicesOf,
  upstreamIn,
} from "./protocols.js";
export { type Cap, CapReached, type Intent, Purse, parkAt, type Settle } from "./purse.js";
export { PLACEHOLDER, Tap } from "./tap.js";
export { sendUpstream, textOf } from "./upstream.js";
export { classifyFailure } from "./wording.js";
