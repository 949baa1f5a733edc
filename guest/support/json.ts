import { createScanner, type JSONVisitor, printParseErrorCode, visit } from "jsonc-parser";
import { messageOf, UserError } from "./errors.js";

export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export const MAX_JSON_DEPTH = 200;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export class JsonError extends UserError {
  constructor(
    message: string,
    readonly offset: number,
  ) {
    super(message);
  }
}

/** Node says where only for some mistakes, and then not by line. */
function jsonErrorIn(text: string, what: string, error: unknown): JsonError {
  let found: JsonError | undefined;
  const onError: JSONVisitor["onError"] = (code, offset, _length, line, column) => {
    const reason = printParseErrorCode(code)
      .replace(/(?<=[a-z])(?=[A-Z])/g, " ")
      .toLowerCase();
    found = new JsonError(`${what} is not valid JSON: ${reason} at line ${line + 1}, column ${column + 1}`, offset);
    throw found;
  };
  try {
    visit(text, { onError }, { disallowComments: true });
  } catch {
    // It has found the first mistake, or the text is too deep for it.
  }
  return found ?? new JsonError(`${what} is not valid JSON: ${messageOf(error)}`, 0);
}

/** Valid JSON text, with each whole number that JavaScript would round put in quotes, so that an id keeps its digits. */
export function keepDigits(text: string): string {
  if (!/\d{16}/.test(text)) return text;
  const scanner = createScanner(text, true);
  let [kept, from] = ["", 0];
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const [start, end] = [scanner.getTokenOffset(), scanner.getPosition()];
    if (text[start] === '"' || !wouldBeRounded(text.slice(start, end))) continue;
    kept += `${text.slice(from, start)}"${text.slice(start, end)}"`;
    from = end;
  }
  return kept + text.slice(from);
}

export function wouldBeRounded(typed: string): boolean {
  return /^-?\d{16,}$/.test(typed) && !Number.isSafeInteger(Number(typed));
}

/** For a value that is parsed already, where such a number can only be refused: why, with its key. */
export function roundingIn(value: unknown): string | undefined {
  let problem: string | undefined;
  JSON.stringify(value, (key, part: unknown) => {
    if (typeof part === "number" && wouldBeRounded(String(part)))
      problem ??= `${key ? `"${key}"` : "it"} has more digits than a number can keep: pass it as text`;
    return part;
  });
  return problem;
}

/** Parses JSON that somebody typed or saved, by `keepDigits`. `what` names it in the error. */
export function parseJson(text: string, what: string): Json {
  let value: Json;
  try {
    value = JSON.parse(text);
    const exact = keepDigits(text);
    if (exact !== text) value = JSON.parse(exact);
  } catch (error) {
    throw jsonErrorIn(text, what, error);
  }
  if (isTooDeep(value)) throw new UserError(`${what} is nested more than ${MAX_JSON_DEPTH} levels deep`);
  return value;
}

/** Parsing takes any depth, but writing such a value out again overflows the stack. */
export function isTooDeep(value: Json, depth: number = 0): boolean {
  if (typeof value !== "object" || value === null) return false;
  if (depth >= MAX_JSON_DEPTH) return true;
  for (const child of Object.values(value)) if (typeof child === "object" && isTooDeep(child, depth + 1)) return true;
  return false;
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, child: unknown) =>
    isObject(child) ? Object.fromEntries(Object.entries(child).sort(([a], [b]) => (a < b ? -1 : 1))) : child,
  );
}

/** For text that may well be something else. */
export function jsonOrNothing(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
