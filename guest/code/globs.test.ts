import { expect, test } from "vitest";
import { inputsMatcher } from "./globs.js";

const PATHS = ["a.txt", "src/a.ts", "src/.env", "src/deep/b.ts", "app/[id]/page.tsx", "srcs/c.ts"];

test.each([
  [[], []],
  [["."], PATHS],
  [["./a.txt"], ["a.txt"]],
  [["src/"], ["src/a.ts", "src/.env", "src/deep/b.ts"]],
  [["src/*.ts"], ["src/a.ts"]],
  [
    ["src/**", "!src/deep"],
    ["src/a.ts", "src/.env"],
  ],
  [["!src*"], ["a.txt", "app/[id]/page.tsx"]],
  [["app/[id]/page.tsx"], ["app/[id]/page.tsx"]],
])("the inputs %j", (inputs, expected) => {
  expect(PATHS.filter(inputsMatcher(inputs))).toEqual(expected);
});
