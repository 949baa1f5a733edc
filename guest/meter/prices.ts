import * as z from "zod";
import { addUsage, type Usage } from "../journal/index.js";
import { addUsd } from "../support/money/index.js";
import { relativesOf } from "./model-family.js";

export const MAX_USD = 1_000_000;

const rate = z.number().min(0).max(MAX_USD);
export const priceSchema = z.strictObject({
  input: rate,
  cached_input: rate.optional(),
  cache_write: rate.optional(),
  output: rate,
});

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
  /** The service tier, in the service's own word. */
  tier?: string;
  /** Where one request had models work several times. These are then billed, in the place of the counts above. */
  iterations?: (Tokens & { model?: string })[];
}

/** `models` are names of one model: the one that answered, and the one that was asked for. */
export type Pricer = (tokens: Tokens, models: (string | undefined)[], baseUrl?: string) => Usage;

type Catalogue = typeof import("@pydantic/genai-prices");

const MAX_NAME_LENGTH = 200;

/** What a tier costs beside the standard one, for a price that has no rates of its own for it. */
const TIER_FACTORS = new Map([
  ["priority", 2],
  ["fast", 2],
  ["flex", 0.5],
]);

type Cost = Pick<Usage, "costUsd" | "estimated">;

const writtenIn = ({ inputTokens, cachedInputTokens, cacheWriteTokens = 0 }: Tokens): number =>
  Math.min(cacheWriteTokens, inputTokens - cachedInputTokens);

function at({ input, cached_input = input, cache_write = input, output }: Price, tokens: Tokens): number {
  const { inputTokens, cachedInputTokens: read, outputTokens } = tokens;
  const written = writtenIn(tokens);
  return (
    ((inputTokens - read - written) * input + read * cached_input + written * cache_write + outputTokens * output) / 1e6
  );
}

function inTier(standardUsd: number, tier: string = ""): Cost {
  const factor = TIER_FACTORS.get(tier);
  return factor && standardUsd > 0
    ? { costUsd: addUsd(standardUsd * factor), estimated: true }
    : { costUsd: addUsd(standardUsd) };
}

/** A reseller puts a prefix before the maker's name. */
const makersName = (model: string): string => model.slice(model.lastIndexOf("/") + 1);

/** By the service's own list if it has one, else by the maker's. */
function listed({ calcPrice }: Catalogue, tokens: Tokens, model: string, baseUrl?: string): Cost | undefined {
  const { tier, hourCacheWriteTokens = 0 } = tokens;
  const counts = {
    input_tokens: tokens.inputTokens,
    cache_read_tokens: tokens.cachedInputTokens,
    cache_write_tokens: writtenIn(tokens),
    cache_write_1h_tokens: Math.min(hourCacheWriteTokens, writtenIn(tokens)),
    output_tokens: tokens.outputTokens,
    web_searches: tokens.webSearches,
  };
  const priceContext = tier ? { service_tier: tier } : undefined;
  const found =
    (baseUrl && calcPrice(counts, model, { providerApiUrl: baseUrl, priceContext })) ||
    calcPrice(counts, makersName(model), { priceContext });
  // A model can be listed with no price at all.
  if (!found || Object.keys(found.model_price).length === 0) return undefined;
  const hasTier = found.model.price_variants?.some(({ when }) => when.service_tier === tier);
  return inTier(found.total_price, hasTier ? undefined : tier);
}

function byFamily(catalogue: Catalogue, tokens: Tokens, model: string): Cost | undefined {
  const name = makersName(model);
  const ids = catalogue.findProvider({ modelId: name })?.models.map(({ id }) => id) ?? [];
  for (const relative of relativesOf(name, ids)) {
    const cost = listed(catalogue, tokens, relative);
    if (cost) return { ...cost, estimated: true };
  }
  return undefined;
}

/** The user's `own` prices beat the catalogue's. Without `catalogue`, they alone are known. */
export function pricerOf(own: Prices = {}, catalogue?: Catalogue): Pricer {
  const prices = new Map(Object.entries(own).map(([name, price]) => [name.toLowerCase(), price]));
  const priceOnce: Pricer = (given, models, baseUrl) => {
    const { inputTokens, outputTokens } = given;
    const counts = { inputTokens, cachedInputTokens: Math.min(given.cachedInputTokens, inputTokens), outputTokens };
    const tokens = { ...given, ...counts };
    const names = models.flatMap((name) => (name && name.length <= MAX_NAME_LENGTH ? name.toLowerCase() : []));
    const price = names.map((name) => prices.get(name)).find(Boolean);
    let cost = price && inTier(at(price, tokens), tokens.tier);
    for (const name of names) cost ??= catalogue && listed(catalogue, tokens, name, baseUrl);
    for (const name of names) cost ??= catalogue && byFamily(catalogue, tokens, name);
    if (cost) return { ...counts, ...cost };
    return { ...counts, unpriced: true, assumedUsd: inTier(at(ASSUMED_PRICE, tokens), tokens.tier).costUsd };
  };
  return (tokens, models, baseUrl) =>
    (tokens.iterations ?? [{ ...tokens, model: undefined }])
      .map(({ model, ...one }) => {
        // An advisor or a fallback is another model, with a price and a tier of its own.
        const isOther = model !== undefined && !models.includes(model);
        return isOther ? priceOnce(one, [model], baseUrl) : priceOnce({ ...one, tier: tokens.tier }, models, baseUrl);
      })
      .reduce((sum, one) => addUsage(sum, one));
}

let loading: Promise<Catalogue> | undefined;

/** The catalogue is large, so only a run that needs it loads it. It is never updated over the network. */
export async function loadPricer(own: Prices | undefined): Promise<Pricer> {
  loading ??= import("@pydantic/genai-prices");
  return pricerOf(own, await loading);
}
