import type { JsonObject } from "../../guest/support/index.js";
import type { NOTIFY_KINDS } from "../compose/notify.js";

/** What people are told. Whoever makes one has masked it, and the formats escape it. */
export interface Message {
  /** `recovered` goes to those who take `failed`. */
  kind: (typeof NOTIFY_KINDS)[number] | "recovered" | "test";
  project: string;
  /** What happened, in one line. */
  title: string;
  /** Why. It may be an agent's text. */
  text?: string;
  /** What to type next. */
  commands?: string[];
  link?: string;
  /** The question from which each channel's `link` is made. */
  answerAt?: { base: string; id: number; link: string };
  /** What it cost, in words. */
  cost?: string;
  /** How often it has happened, and since when. */
  repeats?: { count: number; since: string };
  /** For programs. */
  facts?: JsonObject;
}

export type StampedMessage = Message & { id: string; at: string };
