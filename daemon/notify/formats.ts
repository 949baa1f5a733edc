// A message in the shape that each service documents, within its size limit, with nothing in it that pings or links.
import { clip, inline, oneLine, plain } from "../../guest/support/index.js";
import type { ChannelSpec } from "../compose/notify.js";
import type { Message, StampedMessage } from "./message.js";

export interface Post {
  contentType: string;
  body: string;
  query?: Record<string, string>;
}

const TITLE_LENGTH = 200;
const COMMAND_LENGTH = 250;
const MAX_COMMANDS = 3;

const asJson = (value: object): Post => ({ contentType: "application/json", body: JSON.stringify(value) });

/** A zero-width space keeps `@everyone` from being a mention, also where a message is passed on. */
const defused = (text: string): string =>
  plain(text).replace(/(?<!\w)@(?=[\w!&])|(?<=<)(?=[@!#])|@(?=everyone|here|channel)/g, "$&\u200b");
const inFence = (text: string): string => `\`\`\`\n${text.replaceAll("`", "ˋ")}\n\`\`\``;
const forSlack = (text: string): string =>
  text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

interface Parts {
  title: string;
  text: string;
  notes: string[];
  commands: string;
  link: string;
}

function partsOf({ title, text = "", commands = [], cost, repeats, link = "" }: Message, length: number): Parts {
  const short = (whole: string, most: number): string => defused(clip(whole, Math.min(most, length)));
  return {
    title: short(oneLine(title), TITLE_LENGTH),
    text: short(text, length).trim(),
    notes: [repeats && `${repeats.count} times since ${repeats.since}`, cost && `Cost: ${cost}`].filter(
      (one) => typeof one === "string",
    ),
    commands: commands
      .slice(0, MAX_COMMANDS)
      .map((one) => short(oneLine(one), COMMAND_LENGTH))
      .join("\n"),
    link,
  };
}

/** Escaping makes text longer by an amount that depends on it, so it is cut until the whole fits. */
function within(maxBytes: number, message: Message, render: (parts: Parts) => string): string {
  for (let length = maxBytes; ; length = Math.floor(length * 0.8)) {
    const text = render(partsOf(message, length));
    if (Buffer.byteLength(text) <= maxBytes || length < 10) return text;
  }
}

const lines = (...all: string[]): string => all.filter(Boolean).join("\n");

function card({ title, text, notes, commands, link }: Parts): object {
  // A TextBlock would read Markdown. A TextRun does not.
  const block = (words: string, style: object = {}): object[] =>
    words ? [{ type: "RichTextBlock", inlines: [{ type: "TextRun", text: words, ...style }] }] : [];
  return {
    $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
    type: "AdaptiveCard",
    version: "1.2",
    body: [
      ...block(title, { weight: "bolder" }),
      ...block(text),
      ...block(lines(...notes), { isSubtle: true }),
      ...block(commands, { fontType: "monospace" }),
    ],
    actions: link ? [{ type: "Action.OpenUrl", title: "Open", url: link }] : [],
  };
}

export const FORMATS: Record<ChannelSpec["format"], (message: StampedMessage) => Post> = {
  slack: (message) =>
    asJson({
      text: within(4000, message, ({ title, text, notes, commands, link }) =>
        lines(
          forSlack(lines(`*${title}*`, text && inFence(text), ...notes, commands && inFence(commands))),
          link && `<${forSlack(link)}>`,
        ),
      ),
      unfurl_links: false,
      unfurl_media: false,
    }),
  discord: (message) => ({
    query: { wait: "true" }, // Without it, Discord answers 204 also to a message that it drops.
    ...asJson({
      content: within(2000, message, ({ title, text, notes, commands, link }) =>
        lines(
          `**${inline(title)}**`,
          text && inFence(text),
          ...notes,
          commands && inFence(commands),
          link && `<${link}>`,
        ),
      ),
      allowed_mentions: { parse: [] },
      flags: 4, // No previews of links.
    }),
  }),
  teams: (message) => ({
    contentType: "application/json",
    body: within(20_000, message, (parts) =>
      JSON.stringify({
        type: "message",
        attachments: [
          { contentType: "application/vnd.microsoft.card.adaptive", contentUrl: null, content: card(parts) },
        ],
      }),
    ),
  }),
  // Past 4,096 bytes ntfy takes a body for a file.
  ntfy: (message) => ({
    contentType: "text/plain; charset=utf-8",
    body: within(4000, message, ({ title, text, notes, commands, link }) =>
      lines(text || title, ...notes, commands, link),
    ),
    query: {
      title: partsOf(message, TITLE_LENGTH).title,
      tags: message.kind,
      priority: message.kind === "failed" || message.kind === "waiting" ? "high" : "default",
      ...(message.link && { click: message.link }),
    },
  }),
  json: ({ facts, repeats, text, ...message }) =>
    asJson({
      ...facts,
      ...message,
      text: text && clip(text, 64_000),
      count: repeats?.count ?? 1,
      since: repeats?.since,
    }),
};
