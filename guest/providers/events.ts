import { tokensOf } from "../journal/index.js";
import { clip } from "../support/index.js";
import type { ProviderEvent } from "./adapter.js";

const count = (value: unknown): number => (Number.isSafeInteger(value) && Number(value) > 0 ? Number(value) : 0);
const words = (value: unknown): string => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));

/**
 * What an adapter makes of a program's output. Programs print notices between their events, and a line that cannot be
 * read stays in the raw log alone.
 */
export function providerEvents(read: () => ProviderEvent[]): ProviderEvent[] {
  try {
    return read().flatMap(wellTyped);
  } catch {
    return [];
  }
}

/** An adapter passes fields on as it finds them. One of another type would make the journal unreadable. */
function wellTyped(event: ProviderEvent): ProviderEvent | [] {
  switch (event.type) {
    case "session":
      return typeof event.id === "string" ? event : [];
    case "text":
      return typeof event.text === "string" ? event : [];
    case "activity":
      return { ...event, activity: { ...event.activity, text: words(event.activity.text) } };
    case "failure":
      return { ...event, failure: { ...event.failure, message: words(event.failure.message) } };
    case "usage": {
      const { inputTokens, cachedInputTokens, outputTokens, cacheWriteTokens } = event.usage;
      const usage = {
        inputTokens: count(inputTokens),
        cachedInputTokens: count(cachedInputTokens),
        outputTokens: count(outputTokens),
        cacheWriteTokens: count(cacheWriteTokens),
      };
      return tokensOf(usage) === 0
        ? []
        : { ...event, usage, model: typeof event.model === "string" ? clip(event.model, 200) : undefined };
    }
    default:
      return event;
  }
}
