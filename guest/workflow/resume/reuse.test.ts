import { expect, test } from "vitest";
import { matchCalls, matcherOf, pastOf } from "./reuse.js";

const identity = (content, scope = "root", occurrence = 0) => ({ scope, content, occurrence, prompt: content });
const ask = (content, more = {}) => ({ identity: identity(content), key: `root/${content}`, after: -1, ...more });
const record = (content, result = {}, more = {}) => ({
  identity: identity(content),
  key: `root/${content}`,
  result: result && { value: { json: content }, wrote: false, generation: 0, ...result },
  ...more,
});
const failed = { value: undefined, error: { message: "no" } };
const verdicts = (records, calls, wishes = {}) =>
  matchCalls(pastOf(records, wishes), new Set(), calls).map(({ reused, reason }) => (reused ? "reused" : reason));

test("only what finished is reused", () => {
  const records = [record("a"), record("b", failed), record("c", null), record("d", failed, { overcome: true })];
  expect(
    verdicts(
      records,
      [..."abcde"].map((name) => ask(name)),
    ),
  ).toEqual(["reused", "failed before", "never finished", "reused", "new"]);
});

test("an edited call says what was edited", () => {
  const settings = { identity: { ...identity("other"), prompt: "a" }, key: "root/a" };
  expect(verdicts([record("a")], [ask("b", { key: "root/a" })])).toEqual(["prompt changed"]);
  expect(verdicts([record("a")], [ask("a", settings)])).toEqual(["settings changed"]);
});

test("a call that moved takes its record along, but not from a call that stayed", () => {
  const moved = ask("a", { identity: identity("a", "root/parallel:1"), key: "root/parallel:1/a" });
  expect(verdicts([record("a")], [moved])).toEqual(["reused"]);
  expect(verdicts([record("a")], [moved, ask("a")])).toEqual(["new", "reused"]);
});

test("a record is taken once in a run", () => {
  const match = matcherOf(pastOf([record("a")], {}));
  expect(match([ask("a")])).toEqual([{ claims: 0, reused: true }]);
  expect(match([ask("a", { identity: identity("a", "root", 1), key: "root/again" })])).toEqual([{ reason: "new" }]);
});

test("a newer write makes a result stale, unless all is to be reused", () => {
  const later = [ask("a", { after: 1 })];
  expect(verdicts([record("a")], later)).toEqual(["follows a call that wrote"]);
  expect(verdicts([record("a")], later, { reuseAll: true })).toEqual(["reused"]);
  expect(verdicts([record("a")], [ask("a")], { reuseAll: true, rerun: ["root/a"] })).toEqual(["forced"]);
});
