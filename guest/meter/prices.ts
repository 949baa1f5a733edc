import * as z from "zod";
import type { Usage } from "../journal/index.js";
import { addUsd } from "../support/money/index.js";

export const MAX_USD = 1_000_000;

const rate = z.number().min(0).max(MAX_USD);
export const priceSchema = z.strictObject({ input: rate, cached_input: rate.optional(), output: rate });

/** US dollars for a million tokens. */
export type Price = z.output<typeof priceSchema>;
/** By model. */
export type Prices = Record<string, Price>;

/** What a model with no price counts as against a cap: more than most cost. */
export const ASSUMED_PRICE: Price = { input: 15, cached_input: 1.5, output: 75 };

export interface Tokens extends Pick<Usage, "inputTokens" | "cachedInputTokens" | "outputTokens"> {
  /** Parts of the input, which some services charge more for. */
  cacheWriteTokens?: number;
  hourCacheWriteTokens?: number;
  webSearches?: number;
}

/** `models` are names of one model: the one that answered, and the one that was asked for. */
export type Pricer = (tokens: Tokens, models: (string | undefined)[], baseUrl?: string) => Usage;

type Catalogue = typeof import("@pydantic/genai-prices");

const MAX_NAME_LENGTH = 200;

function at({ input, cached_input = input, output }: Price, tokens: Tokens): number {
  const { inputTokens, cachedInputTokens, outputTokens } = tokens;
  return addUsd(
    ((inputTokens - cachedInputTokens) * input + cachedInputTokens * cached_input + outputTokens * output) / 1e6,
  );
}

/** By the service's own list if it has one, else by the maker's, since a reseller puts a prefix before the maker's name. */
function listed({ calcPrice }: Catalogue, tokens: Tokens, model: string, baseUrl?: string): number | undefined {
  const { inputTokens, cachedInputTokens, cacheWriteTokens = 0, hourCacheWriteTokens = 0 } = tokens;
  const written = Math.min(cacheWriteTokens, inputTokens - cachedInputTokens);
  const counts = {
    input_tokens: inputTokens,
    cache_read_tokens: cachedInputTokens,
    cache_write_tokens: written,
    cache_write_1h_tokens: Math.min(hourCacheWriteTokens, written),
    output_tokens: tokens.outputTokens,
    web_searches: tokens.webSearches,
  };
  const found =
    (baseUrl && calcPrice(counts, model, { providerApiUrl: baseUrl })) ||
    calcPrice(counts, model.slice(model.lastIndexOf("/") + 1));
  // A model can be listed with no price at all.
  return found && Object.keys(found.model_price).length > 0 ? addUsd(found.total_price) : undefined;
}

/** The user's `own` prices beat the catalogue's. Without `catalogue`, they alone are known. */
export function pricerOf(own: Prices = {}, catalogue?: Catalogue): Pricer {
  const prices = new Map(Object.entries(own).map(([name, price]) => [name.toLowerCase(), price]));
  return (given, models, baseUrl) => {
    const { inputTokens, outputTokens } = given;
    const counts = { inputTokens, cachedInputTokens: Math.min(given.cachedInputTokens, inputTokens), outputTokens };
    const names = models.flatMap((name) => (name && name.length <= MAX_NAME_LENGTH ? name.toLowerCase() : []));
    const price = names.map((name) => prices.get(name)).find(Boolean);
    let costUsd = price && at(price, counts);
    for (const name of names) costUsd ??= catalogue && listed(catalogue, { ...given, ...counts }, name, baseUrl);
    if (costUsd !== undefined) return { ...counts, costUsd };
    return { ...counts, unpriced: true, assumedUsd: at(ASSUMED_PRICE, counts) };
  };
}

let loading: Promise<Catalogue> | undefined;

/** The catalogue is large, so only a run that needs it loads it. It is never updated over the network. */
export async function loadPricer(own: Prices | undefined): Promise<Pricer> {
  loading ??= import("@pydantic/genai-prices");
  return pricerOf(own, await loading);
}
