import { readFileSync, statSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { codeOf, messageOf, UserError } from "./errors.js";

export const MB = 1024 * 1024;

const READ_FAILURES: Record<string, string> = {
  ENOENT: "no such file",
  EACCES: "permission denied",
  EISDIR: "it is a folder",
  ERR_ENCODING_INVALID_ENCODED_DATA: "it is not UTF-8 text; save it as UTF-8",
};

/** Reads a file that a user wrote. `what` names it in the error, as in "the workflow file". */
export function readText(path: string, what: string, maxBytes: number = 4 * MB): string {
  try {
    if (statSync(path).size > maxBytes) throw new Error(`it is larger than ${maxBytes / MB} MB`);
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path));
  } catch (error) {
    throw new UserError(`cannot read ${what} ${path}: ${READ_FAILURES[codeOf(error) ?? ""] ?? messageOf(error)}`);
  }
}

/** Text that cannot steer a terminal. Line breaks and tabs stay. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");
}

export function oneLine(text: string): string {
  return plain(text).replace(/\s+/g, " ").trim();
}

export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/\p{Surrogate}$/u, "")}…`;
}

export function shellQuote(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Spells out the characters that would hide or reorder part of a diff, or end a line where none seems to end. */
export function visible(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]|[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]/gu,
    (one) => `<U+${one.codePointAt(0)?.toString(16).toUpperCase()}>`,
  );
}
