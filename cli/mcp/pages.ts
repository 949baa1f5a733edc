import { clip } from "../../guest/support/index.js";

// Replies land in a model's context, so every list and every long text comes a page at a time.

export const LIST_PAGE = 20;
export const TEXT_PAGE = 6000;
const NOTE_LENGTH = 300;

export const note = (text: string | undefined): string | undefined => text && clip(text, NOTE_LENGTH);

export function pageOf<Item>(items: Item[], cursor: number): { items: Item[]; nextCursor?: number } {
  const end = cursor + LIST_PAGE;
  return { items: items.slice(cursor, end), nextCursor: end < items.length ? end : undefined };
}

export function textPage(
  text: string,
  offset: number,
  size: number = TEXT_PAGE,
): { text: string; nextOffset?: number } {
  // A page does not end inside a character.
  const page = text.slice(offset, offset + size).replace(/(?<=.)[\ud800-\udbff]$/s, "");
  const end = offset + page.length;
  return { text: page, nextOffset: end < text.length ? end : undefined };
}
