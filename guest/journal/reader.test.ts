import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "../../test/rigs/engine.js";
import { JOURNAL_FILE, JOURNAL_VERSION, JournalReader } from "./index.js";

const asked = {
  type: "call_asked",
  index: 1,
  identity: { scope: "root", content: "c", occurrence: 0, prompt: "p" },
  description: { kind: "agent", key: "root/agent:0", label: "a", phase: "", promptPreview: "" },
};
const lineOf = (event, n) => `${JSON.stringify({ n, at: 0, ...event })}\n`;

function journalOf(events, version = JOURNAL_VERSION) {
  const dir = scratch();
  const header = {
    type: "run_started",
    version,
    runId: "r",
    firstRunId: "r",
    generation: 0,
    workspace: "/",
    options: {},
    spentBefore: 0,
  };
  writeFileSync(join(dir, JOURNAL_FILE), [header, ...events].map((event, at) => lineOf(event, at + 1)).join(""));
  return dir;
}

test("a torn last line is read once it is whole", () => {
  const reader = new JournalReader(journalOf([]));
  const line = lineOf({ type: "log", message: "hello" }, 2);
  const seen = [line.slice(0, 20), line.slice(20)].map((part) => {
    appendFileSync(join(reader.runDir, JOURNAL_FILE), part);
    return [...reader.read().logs];
  });
  expect(seen).toEqual([[], ["hello"]]);
});

test("a lost line is named", () => {
  expect(() => new JournalReader(journalOf([{ type: "log", message: "", n: 3 }])).read()).toThrow(
    "damaged at line 2: it is numbered 3",
  );
});

test("a journal of a later release is refused", () => {
  expect(() => new JournalReader(journalOf([], JOURNAL_VERSION + 1)).read()).toThrow("needs a newer agent-compose");
});

const base = "a".repeat(40);
test.each([
  [{}, { kind: "none" }],
  [
    { looked: true, saw: 1, until: 2 },
    { kind: "read", from: 1, to: 2 },
  ],
  [
    { looked: true, saw: 1, until: 2, wrote: true, changed: true },
    { kind: "wrote", changed: true },
  ],
  [
    { looked: true, base },
    { kind: "commit", base },
  ],
  [
    { base, worktree: "w", left: { tree: base } },
    { kind: "worktree", state: { tree: base }, changed: false },
  ],
])("a result of version 2 with %j gets an effect", (fields, effect) => {
  const result = {
    value: { json: 1 },
    wrote: false,
    generation: 0,
    spent: 0,
    origin: { runId: "r", index: 1 },
    ...fields,
  };
  const { calls } = new JournalReader(journalOf([asked, { type: "call_ended", index: 1, result }], 2)).read();
  expect(calls[0].result.effect).toMatchObject(effect);
});

test.each([
  [undefined, false],
  [1, true],
])("a run of version 2 with one failure, where %s are allowed, passes: %s", (allowance, passed) => {
  const events = [
    { type: "branch_failed", scope: "root", error: { message: "no" }, counted: true },
    { type: "run_ended", status: "completed", result: { json: null } },
  ];
  expect(new JournalReader(journalOf(events, 2), allowance).read().verdict.passed).toBe(passed);
});
