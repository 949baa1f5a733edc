import fc from "fast-check";
import { expect, test } from "vitest";
import { FORMATS } from "./formats.js";

const HOSTILE = [
  "<!channel>",
  "<@U123>",
  "@everyone",
  "<@&42>",
  "```",
  "<https://evil.example|ok>",
  "&",
  "密",
  "🚀",
  "\u001b[2J",
  "\n",
  '"',
];
const text = fc
  .tuple(fc.array(fc.constantFrom(...HOSTILE), { minLength: 1 }), fc.nat(3000))
  .map(([parts, times]) => parts.join("").repeat(times + 1));
const link = "https://ci.example/answer/abc";
const retry = "agent-compose -p p scheduler retry 9b1e44c07a2d";
const messages = fc
  .record({ title: text, text })
  .map((own) => ({ id: "1", kind: "failed", project: "p", commands: [retry], link, cost: "$0.42", ...own }));
const check = (format, holds) =>
  fc.assert(
    fc.property(messages, (message) => {
      const post = FORMATS[format](message);
      // However long the agent's text, the rest is there.
      for (const part of [retry, link, "$0.42"]) expect(post.body).toContain(part);
      if (format !== "json") expect(post.body).not.toMatch(/<!channel|<@[U&]|@everyone|\\u001b/);
      holds(post);
    }),
    { seed: 1, numRuns: 40 },
  );

test("Slack gets 4,000 characters at most, in which only our own link is markup", () =>
  check("slack", ({ body }) => {
    const { text, unfurl_links } = JSON.parse(body);
    expect([text.length <= 4000, text.match(/<.*?>/g), unfurl_links]).toEqual([true, [`<${link}>`], false]);
  }));

test("Discord gets 2,000 characters at most, with mentions off and no fence closed early", () =>
  check("discord", ({ body, query }) => {
    expect(query).toEqual({ wait: "true" });
    const { content, allowed_mentions } = JSON.parse(body);
    expect([content.length <= 2000, allowed_mentions]).toEqual([true, { parse: [] }]);
    expect([2, 4]).toContain(content.match(/```/g).length);
  }));

test("Teams gets an Adaptive Card of less than 28 KB, with no block that reads Markdown", () =>
  check("teams", ({ body }) => {
    const { type, attachments } = JSON.parse(body);
    expect([Buffer.byteLength(body) < 28_000, type, attachments[0].contentType]).toEqual([
      true,
      "message",
      "application/vnd.microsoft.card.adaptive",
    ]);
    expect(new Set(attachments[0].content.body.map((block) => block.type))).toEqual(new Set(["RichTextBlock"]));
  }));

test("ntfy gets a body that it does not take for a file", () =>
  check("ntfy", ({ body, query }) => {
    expect([Buffer.byteLength(body) < 4096, query.click]).toEqual([true, link]);
    expect(query.title).not.toContain("\n");
  }));

test("a program gets the fields apart", () =>
  check("json", ({ body }) => expect(JSON.parse(body)).toMatchObject({ id: "1", kind: "failed", count: 1 })));
