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

test("a cut parts no character", () => {
  expect(cutText("ééé", 3, "Look.")).toBe("é\n\n[This is cut short here, after 3 bytes. Look.]\n");
});
