import { StringDecoder } from "node:string_decoder";
import { createParser, type EventSourceParser } from "eventsource-parser";
import { parse } from "jsonc-parser";
import { type JsonObject, jsonOrNothing, MB } from "../support/index.js";
import type { Wire } from "./protocols.js";
import { type Reading, readEvent } from "./wires.js";

/** Responses repeats the whole answer in its last event. No model writes this much. */
const MAX_EVENT_LENGTH = 4 * MB;
/** Of a reply that is not a stream of events, so much of the end is kept. */
const KEPT_BYTES = 256 * 1024;

/** Reads a reply as it passes, in bounded memory. Nothing in a reply makes it throw. */
export class ReplyReader {
  private readonly reading: Reading = { length: 0 };
  private readonly decoder = new StringDecoder();
  private events?: EventSourceParser;
  private isStarted = false;
  private readonly kept: Buffer[] = [];
  private keptBytes = 0;
  /** All that has passed. */
  bytes = 0;

  constructor(private readonly wire: Wire) {}

  push(chunk: Buffer): void {
    this.bytes += chunk.length;
    if (!this.isStarted) this.start(chunk.toString("utf8", 0, 1024).trimStart());
    this.events?.feed(this.decoder.write(chunk));
    if (this.events) return;
    this.keptBytes += chunk.length;
    this.kept.push(chunk);
    while (this.keptBytes - (this.kept[0]?.length ?? 0) >= KEPT_BYTES) this.keptBytes -= this.kept.shift()?.length ?? 0;
  }

  /** The answer's end and its count of tokens have both passed. */
  get hasAll(): boolean {
    return this.reading.end !== undefined && this.reading.isCounted === true;
  }

  /** `isWhole`: the service ended the reply itself. */
  end(isWhole: boolean): Reading {
    const { reading, wire } = this;
    this.events?.feed("\n\n"); // A server may leave out the last blank line.
    if (this.events) return reading;
    const text = Buffer.concat(this.kept).toString().trim();
    // Gemini streams a list, unless it is asked for events.
    const events = this.keptBytes === this.bytes ? [jsonOrNothing(text)].flat() : [lastUsageIn(text)];
    for (const event of events) readEvent(wire, event, reading);
    if (isWhole && (reading.isKnown || reading.tokens)) {
      reading.end ??= "whole";
      reading.isCounted = reading.tokens !== undefined;
    }
    return reading;
  }

  /** By the reply's first character, since not every server names its content type. */
  private start(text: string): void {
    this.isStarted = text !== "";
    if (!this.isStarted || /^[[{]/.test(text)) return;
    this.events = createParser({
      maxBufferSize: MAX_EVENT_LENGTH,
      onEvent: ({ data }) => {
        if (data !== "[DONE]") readEvent(this.wire, jsonOrNothing(data), this.reading);
        else if (this.wire === "chat")
          Object.assign(this.reading, { end: this.reading.end ?? "whole", isCounted: Boolean(this.reading.tokens) });
      },
      onError: ({ type }) => {
        if (type === "max-buffer-size-exceeded") this.events = undefined;
      },
    });
  }
}

/** Every protocol has the usage after the answer, so the end of a long reply holds it. */
function lastUsageIn(text: string): JsonObject | undefined {
  const found = [...text.matchAll(/"(usage|usageMetadata)"\s*:\s*(?=\{)/g)].at(-1);
  if (!found) return undefined;
  // This parser stops at the end of the first value.
  return { [String(found[1])]: parse(text.slice(found.index + found[0].length).slice(0, 65_536)) };
}
