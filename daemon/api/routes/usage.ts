import { Hono } from "hono";
import * as z from "zod";
import { costText } from "../../../guest/journal/index.js";
import { dayOf, hostLedger, LEDGER_KEYS, totalsBy } from "../../../guest/meter/index.js";
import { dayCapsOf } from "../../compose/budget.js";
import type { Services } from "../../projects/services.js";
import type { Store } from "../../store/store.js";
import { query } from "../respond.js";

const usageQuery = z.object({
  /** In epoch milliseconds. */
  since: z.coerce.number().min(0).max(8e15).default(0),
  /** With commas between. */
  by: z.string().default("day,project"),
});

/** Each cap for a day, with what counts against it today. */
export function capViews(store: Store) {
  const day = dayOf(Date.now());
  return store.projects.allActive().flatMap(({ name: project, spec }) =>
    dayCapsOf(spec).map((cap) => ({
      project,
      agent: cap.agent,
      except: cap.except,
      day,
      per_day: cap.usd,
      is_default: cap.isDefault === true,
      counted_usd: store.ledger.countedOn(project, day, cap),
    })),
  );
}

/** The ledger, with the runs on the host, whose `project` is empty. */
export function usageRoutes({ store, home }: Services) {
  return new Hono().get("/usage", query(usageQuery), (context) => {
    const { since, by } = context.req.valid("query");
    const keys = z.array(z.enum(LEDGER_KEYS)).parse(by.split(","));
    const rows = totalsBy([...store.ledger.since(since), ...hostLedger(home.path, since)], keys);
    return context.json({
      rows: rows.map((row) => ({ ...row, cost: costText(row.usage) })),
      caps: capViews(store),
      reviews: store.findings.totalsSince(since),
    });
  });
}
