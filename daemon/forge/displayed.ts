import { randomBytes } from "node:crypto";
import MarkdownIt from "markdown-it";

const INVISIBLE = /[^\P{Cc}\n\t]|[\p{Cf}\p{Default_Ignorable_Code_Point}]/gu;
const ENTITY = /&#(?:x([0-9a-f]{1,6})|(\d{1,7}));/gi;
/** The starts of what HTML hides, each with its end. */
const HIDERS: [start: string, end: string][] = [
  ["<!--", "-->"],
  ["<![CDATA[", "]]>"],
  ["<?", "?>"],
];
const START = /<!--|<!\[CDATA\[|<\?/g;
/** A link's definition that leads nowhere, which is Markdown's own way to write a comment. */
const NOTE = /^ {0,3}\[[^\]\n]+\]: *(?:#|<>) +["'(].*$/gm;

const markdown = new MarkdownIt({ html: true });

export const withoutInvisible = (text: string): string => text.replace(INVISIBLE, "");

/** Returns Markdown less what a forge does not display. A member who reads an issue cannot have seen that. */
export function displayed(given: string): string {
  const isInvisible = (code: number): boolean => code <= 0x10ffff && !withoutInvisible(String.fromCodePoint(code));
  const text = given.replace(/\r\n?/g, "\n");
  // The parser gives no positions, so it reads a copy in which each start is followed by a word that names its own.
  const word = `x${randomBytes(4).toString("hex")}`;
  const html = markdown
    .parse(
      text.replace(START, (start, at) => `${start}${word}${at}x`),
      {},
    )
    .flatMap((token) => token.children ?? token)
    .flatMap(({ type, content }) => (type.startsWith("html_") ? content : []));
  let [shown, from] = ["", 0];
  for (const [, position] of html.join(" ").matchAll(new RegExp(`${word}(\\d+)x`, "g"))) {
    const at = Number(position);
    if (at < from) continue;
    const [, end = ""] = HIDERS.find(([start]) => text.startsWith(start, at)) ?? [];
    const found = text.indexOf(end, at + 2);
    shown += text.slice(from, at);
    from = found === -1 ? text.length : found + end.length;
  }
  return withoutInvisible((shown + text.slice(from)).replace(NOTE, ""))
    .replace(ENTITY, (entity, hex, decimal) => (isInvisible(Number(hex ? `0x${hex}` : decimal)) ? "" : entity))
    .trim();
}
