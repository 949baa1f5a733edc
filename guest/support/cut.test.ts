import { expect, test } from "vitest";
import { cutText } from "./cut.js";

const part = (path) => `diff --git a/${path} b/${path}\n+${"é".repeat(20)}\n`;
const DIFF = ["a.js", "b c.js", "d.js"].map(part).join("");

test("a text that fits is not changed", () => {
  expect(cutText(DIFF, Buffer.byteLength(DIFF), "Look.")).toBe(DIFF);
});

test("a cut names the file that it falls in and those after it", () => {
  expect(cutText(DIFF, 110, "Look.")).toMatch(/in whole or in part: b c\.js, d\.js\. Look\.\]\n$/);
});

test("a cut keeps whole lines", () => {
  expect(cutText("one\ntoken=made-up\n", 14, "Look.")).toMatch(/^one\n\n\[This is cut/);
});

test("a cut parts no character", () => {
  expect(cutText("ééé", 3, "Look.")).toBe("é\n\n[This is cut short here, to fit in 3 bytes. Look.]\n");
});
