// A streamed reply has an event for every few characters. A trace joins those, so that it stays small, and so that a path
// or a secret in it is in one piece.

import { createParser } from "eventsource-parser";
import { canonicalJson, isObject, type Json, type JsonObject, jsonOrNothing } from "../../support/index.js";
import { NoTrace } from "./trace.js";

/** The fields that hold a piece of a longer text, in any protocol. */
const PIECES = ["delta", "text", "thinking", "partial_json", "content", "reasoning", "reasoning_content", "arguments"];
/** These differ from one event to the next, and no program reads them. */
const COUNTERS = ["sequence_number", "obfuscation"];
/** The Responses protocol sends these parts of the request back. */
const ECHOES = ["instructions", "tools"];
const OWN_BLOCKS = [
  "message",
  "reasoning",
  "function_call",
  "custom_tool_call",
  "text",
  "thinking",
  "redacted_thinking",
  "tool_use",
];

interface Event {
  name?: string;
  data: Json;
}

/** Returns each piece of text in an event, as the object and the field that hold it. */
function piecesIn(value: Json | undefined): [JsonObject, string][] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, child]): [JsonObject, string][] =>
    typeof child === "string" && child !== "" && PIECES.includes(name)
      ? [[value as JsonObject, name]]
      : piecesIn(child),
  );
}

/** Two events can be joined if each has one piece, and they are otherwise the same. */
function shapeOf({ name, data }: Event): string | undefined {
  const isDelta = isObject(data) && (/delta$/.test(String(data.type)) || data.choices || data.candidates);
  const [piece, ...others] = isDelta ? piecesIn(data) : [];
  if (!piece || others.length > 0) return undefined;
  const [holder, field] = piece;
  const text = holder[field];
  holder[field] = null;
  const shape = canonicalJson([name, data]);
  holder[field] = text as string;
  return shape;
}

/** What the model's service did by itself, such as a search of the web, would not be done again. */
function refuseServiceTools(data: Json): void {
  if (!isObject(data)) return;
  const blocks = [data.item, data.content_block, data.output, data.type === "message" ? data.content : null];
  const other = blocks.flat().find((block) => isObject(block) && !OWN_BLOCKS.includes(String(block.type)));
  if (other || /"(groundingMetadata|executableCode|url_citation)":/.test(JSON.stringify(data)))
    throw new NoTrace("it used a tool that the model's service runs");
}

/** Returns a reply that a program reads as it did `body`. */
export function compactReply(body: string): string {
  const whole = jsonOrNothing(body);
  if (whole !== undefined) {
    for (const one of [whole].flat()) refuseServiceTools(one);
    return JSON.stringify(whole);
  }
  const events: Event[] = [];
  let lastShape: string | undefined;
  createParser({
    onEvent({ event: name, data: text }) {
      const data = jsonOrNothing(text) ?? text;
      refuseServiceTools(data);
      if (isObject(data)) for (const field of COUNTERS) delete data[field];
      if (isObject(data) && isObject(data.response)) for (const field of ECHOES) delete data.response[field];
      const shape = shapeOf({ name, data });
      const [[holder, field] = [], [more] = []] =
        shape && shape === lastShape ? [...piecesIn(events.at(-1)?.data), ...piecesIn(data)] : [];
      if (holder && field && more) holder[field] = `${holder[field]}${more[field]}`;
      else events.push({ name, data });
      lastShape = shape;
    },
  }).feed(`${body}\n\n`);
  const lineOf = ({ name, data }: Event): string =>
    `${name ? `event: ${name}\n` : ""}data: ${typeof data === "string" ? data : JSON.stringify(data)}\n\n`;
  return events.map(lineOf).join("");
}
