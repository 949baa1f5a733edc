import { expect, test } from "vitest";
import { fairest } from "./sandbox-limit.js";
import { turnsOf } from "./turns.js";

const jobOf = (word, id) => ({
  id,
  phase: { queued: "queued", running: "working" }[word] ?? `needs-${word}`,
  due_at: null,
});

test.each([
  ["running queued", false, [], []],
  ["sandbox queued", false, [], []],
  ["answer queued queued", false, [1], []],
  ["answer queued", true, [], [0]],
  ["answer running queued", true, [], []],
  ["turn running queued", false, [], []],
  ["answer turn queued", false, [1], []],
])("of the jobs %s, sharing a sandbox: %s, %j go and %j make way", (words, shared, due, makeWay) => {
  const turns = turnsOf(words.split(" ").map(jobOf), false, 0, () => shared);
  expect([turns.due, turns.makeWay].map((jobs) => jobs.map(({ id }) => id))).toEqual([due, makeWay]);
});

test("a place goes to the project that has fewest, and projects take turns", () => {
  const next = (held, served) => fairest(["a1", "a2", "b1", "c1"], ([project]) => project, held, served);
  expect([
    next([], []),
    next(["a"], ["a"]),
    next([], ["a", "b"]),
    next([], ["b", "c", "a"]),
    next(["b", "c"], ["b", "c", "a"]),
  ]).toEqual(["a1", "b1", "c1", "b1", "a1"]);
});
