import fc from "fast-check";
import MarkdownIt from "markdown-it";
import { expect, test } from "vitest";
import { Secrets } from "../../guest/support/index.js";
import { forForge } from "./text.js";

const secrets = new Secrets(["hunter2-made-up"]);
const sent = (text, most = 1000) => forForge(text, secrets, most).replaceAll("\u200b", "|");

test.each([
  "Run `npm i @types/node`, or ``a ` @b``.",
  "```python\n@cache\n/merge\n```",
  "- a list\n\n  ~~~sh\n  /usr/bin/env @x\n  ~~~",
  "Indented:\n\n    @Override",
  "https://example.invalid/@types/node and <https://example.invalid/?u=@a>",
  "[types](https://example.invalid/@types/node) ![logo](/@a.png)",
  "[types]\n\n[types]: https://example.invalid/@types/node",
  "write to me@example.invalid",
])("code and links are left alone: %j", (text) => {
  expect(sent(text)).toBe(text);
});

test.each([
  ["\0/merge", "|/merge"],
  ["/\0merge", "|/merge"],
  ["\r/merge", "\n|/merge"],
  ["/mer\rge", "|/mer\nge"],
  ["/\rmerge", "/\nmerge"],
  ["hunter2\0-made-up", "[REDACTED]"],
  ["`open @team", "`open @|team"],
  ["\\`@team`", "\\`@|team`"],
  ["<div>\n`@team`\n</div>", "<div>\n`@|team`\n</div>"],
  ["[@team](https://example.invalid)", "[@|team](https://example.invalid)"],
  ["[^1]: note\n\n    @team", "[^1]: note\n\n    @|team"],
  ["~~~\n/merge\n~~~", "~~~\n|/merge\n~~~"],
])("%j is sent as %j", (text, escaped) => {
  expect(sent(text)).toBe(escaped);
});

test("code that a cut leaves open pings nobody", () => {
  expect(sent(`\`@team ${"a".repeat(100)}\``, 50)).toMatch(/^`@\|team a+…\n\n\[cut short\]$/);
});

test("text for a forge pings nobody, gives no command, holds no secret and keeps to its length", () => {
  const pieces = ["@team", "&#64;me", " ", "\n", "\r", "\0", "/", "merge", "hunter2-made-up", "`", "```", "a", "🔥"];
  const holds = (given) => {
    const text = forForge(given.join(""), secrets, 100);
    expect(text.length).toBeLessThanOrEqual(100);
    expect(text).not.toContain("hunter2");
    const html = new MarkdownIt().render(text.replace(/[\r\0]/g, ""));
    expect(html.replace(/<code.*?<\/code>/gs, "code")).not.toMatch(/(?<![a-z\d])@(team|me)|^(<p>)? *\/merge/m);
  };
  fc.assert(fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 60, size: "max" }), holds), {
    seed: 16,
    numRuns: 1000,
  });
});
