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
