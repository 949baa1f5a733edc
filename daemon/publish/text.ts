import { randomBytes } from "node:crypto";
import MarkdownIt, { type Env } from "markdown-it";
import { clip, oneLine, type Secrets } from "../../guest/support/index.js";

const ZERO_WIDTH = "\u200b";
const CUT = "\n\n[cut short]";
/** The sign of a mention, or the slash of a command. */
const SIGN = /(?<![a-z\d])(?:@|&#0*64;|&#x0*40;|&commat;)(?!\u200b)|\/(?=[a-z])(?<=^[ \t]*\/)/gim;

const markdown = new MarkdownIt({ html: true, linkify: true });

/** Returns an agent's text as it may stand on a forge: it holds no secret, pings nobody, and gives GitLab or a bot no command. */
export function forForge(text: string, secrets: Secrets, most: number): string {
  // A forge drops these characters, which would join what they part. So they go before anything is looked for.
  const whole = secrets.mask(secrets.mask(text).replaceAll("\0", "").replace(/\r\n?/g, "\n"));
  return within(most, (room) => (whole.length <= room ? whole : clip(whole, room - CUT.length) + CUT));
}

export function titleForForge(title: string, secrets: Secrets, most: number): string {
  const whole = secrets.mask(oneLine(secrets.mask(title)));
  return within(most, (room) => clip(whole, room));
}

/** A cut can leave code open, which then is no code. So a text is escaped after it is cut, until the result fits. */
function within(most: number, cutTo: (room: number) => string): string {
  for (let room = most; ; ) {
    const cut = cutTo(room);
    const escaped = escapeSigns(cut);
    if (escaped.length <= most) return escaped;
    room = Math.floor((cut.length * most) / escaped.length);
  }
}

/**
 * Puts a space of no width beside each sign that is not in code or in a link's address. The parser gives no positions,
 * so it reads a copy in which each sign is followed by a word that names its position.
 */
function escapeSigns(text: string): string {
  const word = `x${randomBytes(4).toString("hex")}`;
  const positionsIn = (parts: string[]): Set<number> =>
    new Set([...parts.join(" ").matchAll(new RegExp(`${word}(\\d+)x`, "g"))].map(([, at]) => Number(at)));
  const env: Env = {};
  const tokens = markdown
    .parse(
      text.replace(SIGN, (sign, at) => `${sign}${word}${at}x`),
      env,
    )
    .flatMap((token) => [token, ...(token.children ?? [])]);
  // The forges read what is indented below a footnote as its text.
  const kinds = ["fence", "code_inline", ...(text.includes("[^") ? [] : ["code_block"])];
  const code = tokens.filter(({ type }) => kinds.includes(type));
  const inCode = positionsIn(code.map(({ content }) => content));
  // Older versions of GitLab look for commands in every other kind of code.
  const fences = code.filter(
    ({ type, markup, content }) => type === "fence" && markup === "```" && !/^```/m.test(content),
  );
  const inFence = positionsIn(fences.map(({ content }) => content));
  const inLink = positionsIn([
    ...tokens.map((token) => String(token.attrGet("href") ?? token.attrGet("src") ?? "")),
    ...Object.values(env.references ?? {}).map(({ href }) => href),
  ]);

  return text.replace(SIGN, (sign, at: number) => {
    const before = text[at - 1] ?? "\n";
    if (sign !== "/") return inCode.has(at) || (inLink.has(at) && /[/=?&#:]/.test(before)) ? sign : sign + ZERO_WIDTH;
    const isCommand = before === "\n" && /^\/\w+(\s|$)/.test(text.slice(at, at + 100));
    return (isCommand ? inFence : inCode).has(at) ? sign : ZERO_WIDTH + sign;
  });
}
