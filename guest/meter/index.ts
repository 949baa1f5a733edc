export {
  dayOf,
  hostLedger,
  LEDGER_KEYS,
  type LedgerEntry,
  type LedgerKey,
  type LedgerTotal,
  totalsBy,
} from "./ledger.js";
export { MAX_USD } from "./prices.js";
export {
  accessOf,
  type Environment,
  keyHeaders,
  PROTOCOL_NAMES,
  PROTOCOLS,
  type Protocol,
  upstreamIn,
} from "./protocols.js";
export { sendUpstream, textOf } from "./upstream.js";
