/** @jsxImportSource preact */
import MarkdownIt from "markdown-it";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type BoardCall, MARKS } from "../../board/board.js";

/** It escapes all HTML, and refuses links that would run code. An image would be a request that an agent chose. */
const markdown = new MarkdownIt({ html: false, breaks: true }).disable("image");
// Agents write far more names such as `__init__.py` than emphasis with underscores.
markdown.inline.ruler.before("emphasis", "underscore", (state, isSilent) => {
  if (state.src[state.pos] !== "_") return false;
  if (!isSilent) state.pending += "_";
  state.pos++;
  return true;
});

const PLAIN = ["paragraph_open", "paragraph_close", "inline", "text", "softbreak"];

/** Gives nothing for text with no Markdown in it, or with a diff outside a fence, whose signs would become bullets. */
function htmlOf(text: string): string | undefined {
  const tokens = markdown.parse(text, {});
  const all = tokens.flatMap((token) => [token, ...(token.children ?? [])]);
  if (all.every(({ type }) => PLAIN.includes(type))) return undefined;
  if (tokens.some(({ type, content }) => type === "inline" && /^(@@ -\d|diff --git |\+\+\+ )/m.test(content)))
    return undefined;
  for (const token of all) {
    if (token.type === "link_open") token.attrs?.push(["target", "_blank"], ["rel", "noreferrer"]);
    // The page's own headings come first, and its policy allows no style attribute.
    if (token.type.startsWith("heading_")) token.tag = "h4";
    if (token.type === "th_open" || token.type === "td_open") token.attrs = null;
  }
  return markdown.renderer.render(tokens, markdown.options, {});
}

export function Prose({ text }: { text: string }): VNode {
  const html = useMemo(() => htmlOf(text), [text]);
  const [isAsWritten, setAsWritten] = useState(false);
  if (!html) return <pre>{text}</pre>;
  return (
    <>
      <button type="button" class="switch" aria-pressed={isAsWritten} onClick={() => setAsWritten(!isAsWritten)}>
        As written
      </button>
      {isAsWritten ? <pre>{text}</pre> : <div class="prose" dangerouslySetInnerHTML={{ __html: html }} />}
    </>
  );
}

interface TextProps {
  title: string;
  text?: string;
  note?: string;
  isProse?: boolean;
}

export function Text({ title, text, note, isProse }: TextProps): VNode | null {
  if (text === undefined) return null;
  return (
    <section aria-label={title}>
      <h3>
        {title} {note && <small>{note}</small>}
      </h3>
      {isProse ? <Prose text={text} /> : <pre>{text}</pre>}
    </section>
  );
}

const TAIL = 10;

/** A call's mark and label. The label gives way in its middle, since labels most often differ at their ends; it is read out whole. */
export function CallName({ call: { status, label, short = label, isUnanswered } }: { call: BoardCall }): VNode {
  const letters = [...short];
  return (
    <>
      <i aria-hidden="true">{MARKS[isUnanswered ? "interrupted" : status]}</i>{" "}
      <b class="label" aria-hidden="true">
        <span>{letters.slice(0, -TAIL).join("")}</span>
        <span>{letters.slice(-TAIL).join("")}</span>
      </b>
      <span class="spoken">{`${label}, ${isUnanswered ? "unanswered" : status}`}</span>
    </>
  );
}
