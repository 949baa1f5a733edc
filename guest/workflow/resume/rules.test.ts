import { expect, test } from "vitest";
import { matcherOf } from "./matching.js";
import { priorRunOf, writeTickOf } from "./rules.js";
import { Timeline } from "./timeline.js";

const identity = (content, scope = "root", occurrence = 0) => ({ scope, content, occurrence, prompt: content });
const ask = (content, more = {}) => ({
  identity: identity(content),
  key: `root/${content}`,
  after: -1,
  follows: -1,
  ...more,
});
const record = (content, result = {}, more = {}) => ({
  identity: identity(content),
  key: `root/${content}`,
  result: result && { value: { json: content }, effect: { kind: "none" }, ticks: { began: 1, ended: 2 }, ...result },
  ...more,
});
const failed = { value: undefined, error: { message: "no" } };
const read = (at) => ({ effect: { kind: "read", from: at, to: at } });
const timelineOf = (...changes) =>
  new Timeline([["other"], ...changes].map(([by, ...paths]) => ({ by, paths, generation: 0 })));
const verdicts = (records, calls, terms = {}, timeline = undefined) =>
  matcherOf(priorRunOf(records, terms, timeline))(calls).map(({ reused, reason }) => (reused ? "reused" : reason));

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
  const match = matcherOf(priorRunOf([record("a")]));
  expect(match([ask("a")])).toEqual([{ claims: 0, reused: true }]);
  expect(match([ask("a", { identity: identity("a", "root", 1), key: "root/again" })])).toEqual([{ reason: "new" }]);
});

test("a newer write makes a result stale, unless all is to be reused", () => {
  const later = [ask("a", { after: 9 })];
  expect(verdicts([record("a")], later)).toEqual(["follows a call that wrote"]);
  expect(verdicts([record("a")], later, { reusesAll: true })).toEqual(["reused"]);
});

test("a forced call runs, also where all is to be reused", () => {
  expect(verdicts([record("a")], [ask("a")], { reusesAll: true, forced: new Set(["root/a"]) })).toEqual(["forced"]);
});

test("of two identical calls, the one from before the fix does not answer for the one after it", () => {
  const records = [
    record("test"),
    record("test", { ticks: { began: 5, ended: 6 } }, { identity: identity("test", "root", 1) }),
  ];
  expect(matcherOf(priorRunOf(records))([ask("test", { after: 4 })])).toEqual([{ claims: 1, reused: true }]);
});

test.each([
  ["in its own position", {}, "reused"],
  ["after other calls", { follows: 9 }, "follows other calls than it did"],
  ["in another scope", { identity: identity("ok?", "root/parallel:1"), key: "root/parallel:1/ok?" }, "new"],
])("an approval %s", (_where, more, verdict) => {
  const records = [record("ok?", { ticks: { began: 5, ended: 6, follows: 4 } })];
  const asked = ask("ok?", { dependsOn: { kind: "position" }, follows: 4, ...more });
  expect(verdicts(records, [asked], { reusesAll: true })).toEqual([verdict]);
});

test("a command whose output was too large to keep runs again, but only in a new sandbox", () => {
  const build = record("build", {
    effect: { kind: "wrote", from: 0, to: 0, hasLostOutput: true },
    details: { exitCode: 0 },
  });
  expect([false, true].flatMap((isNewWorkspace) => verdicts([build], [ask("build")], { isNewWorkspace }))).toEqual([
    "reused",
    "its output was not kept",
  ]);
});

test("after a wait for a person, a failure that the script had seen stands", () => {
  const seen = [record("a", failed, { seenBeforeWait: true })];
  expect([true, false].flatMap((isAfterWait) => verdicts(seen, [ask("a")], { isAfterWait }))).toEqual([
    "reused",
    "failed before",
  ]);
});

test("a failed command runs again only if it came after the run's last change", () => {
  const records = [0, 1].map((at) => record(`test ${at}`, read(at), { isFailedCommand: true }));
  expect(verdicts(records, [ask("test 0"), ask("test 1")], {}, timelineOf(["run", "a"]))).toEqual([
    "reused",
    "failed before",
  ]);
});

test.each([
  ["any file", undefined, "files changed: a.txt"],
  ["that file", ["*.txt"], "files changed: a.txt"],
  ["other files", ["src"], "reused"],
])("after an edit by hand, a call that looked at %s", (_what, inputs, verdict) => {
  expect(verdicts([record("a", read(0))], [ask("a", { inputs })], {}, timelineOf(["other", "a.txt"]))).toEqual([
    verdict,
  ]);
});

test("a call that used no tool does not care about an edit by hand", () => {
  expect(verdicts([record("a")], [ask("a")], {}, timelineOf(["other", "a.txt"]))).toEqual(["reused"]);
});

test.each([
  ["only read it", false, "files changed: a.txt"],
  ["made a change on it", true, "reused"],
])("when its commit has moved, a worktree that %s", (_what, changed, verdict) => {
  const effect = { kind: "worktree", worktree: "w", base: "old", looked: true, changed };
  const dependsOn = { kind: "commit", head: "new", moved: new Map([["old", { paths: ["a.txt"], byRun: false }]]) };
  expect(verdicts([record("a", { effect })], [ask("a", { dependsOn })])).toEqual([verdict]);
});

test.each([
  ["changes nothing and ends as before stands for its first write", false, 1, 4],
  ["changes a file is a new write", true, 1, 9],
  ["ends otherwise is a new write", false, 0, 9],
])("a command that runs again and %s", (_what, changed, exitCode, tick) => {
  const previous = { details: { exitCode: 1 }, ticks: { wrote: 4 } };
  const outcome = { effect: { kind: "wrote", changed }, isWrite: true, details: { exitCode } };
  expect(writeTickOf(outcome, 9, { isRedone: false, previous })).toBe(tick);
});
