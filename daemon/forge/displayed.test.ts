import { expect, test } from "vitest";
import { displayed } from "./displayed.js";

test.each([
  ["a <!-- no --> b", "a  b"],
  ["a\r\n\r\n<!--\r\nno\r\n\r\nno\r\n-->\r\nb", "a\n\n\nb"],
  ["a\n\n<!-- no, and never closed\n\nno", "a"],
  ["<details><!-- no --><summary>a</summary></details>", "<details><summary>a</summary></details>"],
  ["a <? no ?> b <![CDATA[ no ]]>", "a  b"],
  ["a\u200b\u{E0048}\u202e\u00adb &#xE0048;&#8203; &#233;", "ab  &#233;"],
  ["a\n\n[//]: # (no)\n[x]: <> 'no'", "a"],
])("%j is displayed as %j", (text, shown) => {
  expect(displayed(text)).toBe(shown);
});

test.each([
  "`<!-- a -->`",
  "```html\n<!-- a -->\n<?php a ?>\n```",
  "a\n\n    <!-- b -->",
  "a <!-- b",
  "[a]: https://b.test",
])("%j is displayed whole", (text) => {
  expect(displayed(text)).toBe(text);
});
