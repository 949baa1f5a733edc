import * as z from "zod";
import { usageSchema } from "../../guest/journal/index.js";
import { parkAt, requestBody } from "../../guest/meter/index.js";
import { jsonOrNothing, MB, oneLine } from "../../guest/support/index.js";
import { capsOf, payerOf } from "./account.js";
import { type Exchange, refuse } from "./exchange.js";

const amount = z.number().min(0).max(1e12);
const spent = z.object({
  model: z.string().max(200).default(""),
  usage: usageSchema
    .extend({
      inputTokens: amount,
      cachedInputTokens: amount,
      outputTokens: amount,
      costUsd: amount.optional(),
      assumedUsd: amount.optional(),
    })
    .optional(),
});

/** Takes an engine's word for what bypassed this gateway. That can only add to the ledger. */
export async function answerSpent(exchange: Exchange): Promise<void> {
  const { store, request, response } = exchange;
  const { data } = spent.safeParse(jsonOrNothing(String(await requestBody(request, MB))));
  if (!data) return refuse(response, 400, "agent-compose: this is no account of usage");
  const payer = payerOf(exchange);
  if (data.usage) store.ledger.add(payer, oneLine(data.model), data.usage);
  response
    .writeHead(200, { "content-type": "application/json" })
    .end(JSON.stringify({ park: parkAt(capsOf(store, payer)) }));
}
