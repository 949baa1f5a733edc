// The keys that say whom to tell: `notify` and `public_url`.
import * as z from "zod";
import { httpUrl } from "./equipment.js";
import { filled, list, section, word } from "./fields.js";

export const NOTIFY_KINDS = ["failed", "waiting", "parked", "missed", "result"] as const;

const channel = section({
  name: filled.max(100).optional(),
  url: httpUrl,
  format: word("slack", "discord", "teams", "ntfy", "json").default("json"),
  /** Sent as a bearer token. */
  token: filled
    .trim()
    .regex(/^[!-~]+$/, "must be a token, with no spaces")
    .optional(),
  on: oneOrMore(word(...NOTIFY_KINDS)).default(["failed", "waiting", "parked", "missed"]),
});

function oneOrMore<T extends z.ZodType>(item: T) {
  return z.preprocess((given) => (Array.isArray(given) ? given : [given]), list(item));
}

export const notifyKeys = { notify: oneOrMore(channel).optional(), public_url: httpUrl.optional() };
export type ChannelSpec = z.output<typeof channel>;
