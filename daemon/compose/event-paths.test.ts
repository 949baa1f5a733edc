import { expect, test } from "vitest";
import { meetsWhen } from "./event-paths.js";

const body = { action: "labeled", number: 7, draft: false, labels: [{ name: "bug" }, { name: "agent" }] };

test.each([
  [{ action: "labeled", number: "7", draft: "false" }, true],
  [{ action: ["opened", "labeled"] }, true],
  [{ "labels.name": "agent" }, true],
  [{ "labels.0.name": "agent" }, false],
  [{ action: "labeled", "label.name": "undefined" }, false],
  [{ "constructor.name": "Object" }, false],
])("when: %j", (when, expected) => {
  expect(meetsWhen(body, when)).toBe(expected);
});
