import { appendFileSync, existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import { addUsage, type Usage, usageSchema } from "../journal/index.js";
import { homePath, jsonOrNothing, MINUTE } from "../support/index.js";

export const LEDGER_KEYS = ["project", "agent", "workflow", "model", "day"] as const;
export type LedgerKey = (typeof LEDGER_KEYS)[number];

/** Some usage, and whose it was. A run on the host has neither project nor agent. */
export type LedgerEntry = Record<LedgerKey, string> & { usage: Usage };
export type LedgerTotal = Partial<Record<LedgerKey, string>> & { usage: Usage };

/** By this machine's clock and time zone. */
export function dayOf(at: number): string {
  return new Date(at - new Date(at).getTimezoneOffset() * MINUTE).toISOString().slice(0, 10);
}

export function nextDay(at: number): number {
  return new Date(at).setHours(24, 0, 0, 0);
}

export function totalsBy(entries: Iterable<LedgerEntry>, keys: readonly LedgerKey[]): LedgerTotal[] {
  const totals = new Map<string, LedgerTotal>();
  for (const entry of entries) {
    const id = keys.map((key) => entry[key]).join("\0");
    const names = Object.fromEntries(keys.map((key) => [key, entry[key]]));
    totals.set(id, { ...names, usage: addUsage(totals.get(id)?.usage, entry.usage) });
  }
  return [...totals].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, total]) => total);
}

// Runs on the host need no daemon, so their part of the ledger is a file for each day, with a line for each request.
const hostEntry = z.object({ at: z.number(), workflow: z.string(), model: z.string(), usage: usageSchema });
const hostDir = (home: string): string => join(home, "ledger");

export function addToHostLedger(entry: Omit<z.output<typeof hostEntry>, "at">): void {
  const [at, dir] = [Date.now(), hostDir(homePath())];
  if (!existsSync(dir)) mkdirSync(dir, { recursive: true, mode: 0o700 });
  // The line break comes first, so that a line which a crash tore costs no other.
  appendFileSync(join(dir, `${dayOf(at)}.jsonl`), `\n${JSON.stringify({ at, ...entry })}`);
}

export function* hostLedger(home: string, since: number): Generator<LedgerEntry> {
  for (const name of existsSync(hostDir(home)) ? readdirSync(hostDir(home)) : []) {
    const day = /^(\d{4}-\d\d-\d\d)\.jsonl$/.exec(name)?.[1];
    if (!day || day < dayOf(since)) continue;
    for (const line of readFileSync(join(hostDir(home), name), "utf8").split("\n")) {
      const { data } = hostEntry.safeParse(jsonOrNothing(line));
      if (data && data.at >= since) yield { ...data, project: "", agent: "", day };
    }
  }
}
