import * as z from "zod";
import { requestBody } from "../../guest/meter/index.js";
import type { JsonObject } from "../../guest/support/index.js";
import { isObject, MAX_DELAY_MS, MB, parseJson, UserError } from "../../guest/support/index.js";
import { payerOf } from "./account.js";
import { type Exchange, refuse } from "./exchange.js";
import { complete } from "./models.js";

const MAX_REQUEST_BYTES = 16 * MB;

const completionRequest = z.object({
  prompt: z.string(),
  model: z.string().max(1000).optional(),
  outputSchema: z.custom<JsonObject>(isObject, "must be an object").optional(),
  timeoutMs: z.number().int().min(0).max(MAX_DELAY_MS).optional(),
});

/** Answers the SDK's `llm`. */
export async function answerLlm(exchange: Exchange): Promise<void> {
  const { store, request, response, signal } = exchange;
  try {
    const body = await requestBody(request, MAX_REQUEST_BYTES);
    if (!body) throw new UserError(`llm: the request is larger than ${MAX_REQUEST_BYTES / MB} MB`);
    const { data, error } = completionRequest.safeParse(parseJson(body.toString(), "llm: the request"));
    if (error) throw new UserError(`llm: ${z.prettifyError(error)}`);
    const completion = await complete(store, payerOf(exchange), data, signal);
    response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(completion));
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    refuse(response, 400, error.message);
  }
}
