// An answer goes through Temporal and the shared store, where no secret may lie. Each is replaced by a fingerprint,
// from which a caller that knows the same secret puts it back.

import { scryptSync } from "node:crypto";
import type { AgentRequest } from "../../providers/index.js";
import { REDACTED, Secrets } from "../../support/index.js";

const VEILED = /\[REDACTED:([0-9a-f]{12})\]/g;

/** Slow and salted, so that it is of little use for guessing. */
const fingerprint = (form: string, { ticket = "" }: AgentRequest): string =>
  scryptSync(form, ticket, 6).toString("hex");

export function veiled(text: string, request: AgentRequest): string {
  const known = new Map<string, string>();
  return Secrets.in(process.env, request.redactEnv).replace(text, (form) => {
    if (!known.has(form)) known.set(form, `[REDACTED:${fingerprint(form, request)}]`);
    return known.get(form) as string;
  });
}

export function unveiled(text: string, request: AgentRequest): string {
  if (!text.match(VEILED)) return text;
  const { forms } = Secrets.in(process.env, request.redactEnv);
  const known = new Map(forms.map((form) => [fingerprint(form, request), form]));
  return text.replace(VEILED, (_whole, print: string) => known.get(print) ?? REDACTED);
}
