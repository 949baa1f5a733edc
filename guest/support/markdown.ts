import type { Json } from "./json.js";
import { oneLine } from "./text.js";

/** In a fence that nothing inside can close, so that an agent's text is never taken for Markdown. */
export function fenced(value: Json): string {
  const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
  const longest = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${typeof value === "string" ? "" : "json"}\n${text}\n${fence}`;
}

export const inline = (text: string): string => oneLine(text).replace(/[\\`*_[\]<>&|]/g, "\\$&");
