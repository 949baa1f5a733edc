import type * as z from "zod";
import { MB } from "../../guest/support/index.js";
import { exactlyOne, filled, flag, number, section, text, word } from "./fields.js";

export const TOPIC = /^[A-Za-z0-9._-]{1,128}$/;
export const TOPIC_PATTERN = /^(?:[A-Za-z0-9._-]{1,128}\*?|\*)$/;
export const TOPIC_RULE = "up to 128 letters, digits, dots, dashes and underscores";
export const TOPIC_PATTERN_RULE = `${TOPIC_RULE}, with a * only at the end`;

export const topic = text.trim().regex(TOPIC, `must be ${TOPIC_RULE}`);
export const topicPattern = text.trim().regex(TOPIC_PATTERN, `must be ${TOPIC_PATTERN_RULE}`);

export function matchesTopic(pattern: string, given: string): boolean {
  return pattern.endsWith("*") ? given.startsWith(pattern.slice(0, -1)) : given === pattern;
}

export const webhook = section(
  {
    enabled: flag.default(true),
    topic: topicPattern.optional(),
    token: filled.trim().optional(),
    token_header: text.regex(/^[\w-]+$/, "must be the name of an HTTP header").optional(),
    signature_type: word("github_sha256").optional(),
    signature_secret: filled.optional(),
    body_limit_bytes: number(2, 25 * MB).default(MB),
    rate_limit_per_minute: number(1, 1_000_000).default(600),
  },
  {
    rules: [
      exactlyOne("token", "signature_secret"),
      {
        holds: (value) => value.signature_type === undefined || value.signature_secret !== undefined,
        message: "goes only with signature_secret",
        at: "signature_type",
      },
    ],
  },
);
export type WebhookSpec = z.output<typeof webhook>;
