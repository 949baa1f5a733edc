import { expect, test } from "vitest";
import { matchCalls, matcherOf, pastOf } from "./reuse.js";

import { tickOf } from "./ticks.js";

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
  const later = [ask("a", { after: tickOf(1, 0) })];
  expect(verdicts([record("a")], later)).toEqual(["follows a call that wrote"]);
  expect(verdicts([record("a")], later, { reuseAll: true })).toEqual(["reused"]);
  expect(verdicts([record("a")], [ask("a")], { reuseAll: true, rerun: ["root/a"] })).toEqual(["forced"]);
});

test("of two identical calls, the one from before the fix does not answer for the one after it", () => {
  const records = [
    record("test", { began: 1, ended: 2 }),
    record("test", { began: 5, ended: 6 }, { identity: identity("test", "root", 1) }),
  ];
  expect(matchCalls(pastOf(records, {}), new Set(), [ask("test", { after: 4 })])).toEqual([
    { claims: 1, reused: true },
  ]);
});

test("an approval holds only in its own place, after the very calls that it followed", () => {
  const records = [record("ok?", { began: 5, follows: 4 })];
  const asked = (more) => verdicts(records, [ask("ok?", { basis: "place", follows: 4, ...more })], { reuseAll: true });
  expect(asked({})).toEqual(["reused"]);
  expect(asked({ follows: 9 })).toEqual(["follows other calls than it did"]);
  expect(asked({ identity: identity("ok?", "root/parallel:1"), key: "root/parallel:1/ok?" })).toEqual(["new"]);
});

test("a command whose output was too large to keep runs again, but only in a new sandbox", () => {
  const match = (isNew) =>
    matchCalls(pastOf([record("build", { unkept: true })], {}, { isNew }), new Set(), [ask("build")])[0];
  expect([match(false).reused, match(true).reason]).toEqual([true, "its output was not kept"]);
});
