export { SESSION_OPTIONS, splitChannel } from "./channel.js";
export { noProxyFor } from "./no-proxy.js";
export {
  type Command,
  type CommandEnd,
  type ControlReply,
  type Frame,
  SUPERVISOR_ENV,
  SUPERVISOR_SOCKET,
} from "./protocol.js";
