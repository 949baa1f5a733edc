import { expect, test } from "vitest";
import { engineOn, repository } from "../../test/rigs/engine.js";
import { verdictOf } from "../journal/index.js";
import { fileMemory } from "./memory/file-memory.js";
import { updateState } from "./memory/memory.js";
import { concurrencyFor, resolveOptions } from "./options.js";

test.each([
  [0, undefined, true],
  [1, undefined, false],
  [2, 2, true],
  [3, "2", false],
  [2, "10%", true],
  [3, "10%", false],
  [20, "100%", true],
])("%i unhandled failures in 20 calls, where %s are allowed, pass: %s", (count, allowFailures, passes) => {
  const run = {
    restartedAfter: 0,
    calls: Array(20),
    unhandled: Array(count).fill({ message: "no" }),
  };
  expect(verdictOf(run, allowFailures).passed).toBe(passes);
});

test.each([-1, 1.5, "some", "101%", true])("%j is no allowance", (allowFailures) => {
  expect(() => resolveOptions({ allowFailures })).toThrow("a whole number, or a share such as 10%");
});

test("the default concurrency follows memory", () => {
  expect([0.25, 1, 2, 4, 64].map((gigabytes) => concurrencyFor(gigabytes * 2 ** 30))).toEqual([1, 2, 4, 10, 16]);
});

const COUNTING = `const before = await state.get("count");
  await parallel([() => agent("exit 1"), () => agent("true")]);
  await state.set("count", (before ?? 0) + 1);
  return before ?? 0;`;

test("a run that passes by its host's allowance keeps its state", async () => {
  const run = engineOn(repository(), { defaults: { allowFailures: "1" } });
  await run(COUNTING);
  expect((await run(COUNTING)).result).toBe(1);
});

test("a run that does not pass keeps no state", async () => {
  const run = engineOn(repository());
  await run(COUNTING);
  expect((await run(COUNTING)).result).toBe(0);
});

test("a conflict in state does not count a failure twice", async () => {
  const made = repository();
  const store = fileMemory(made.base, "repository", "test");
  let rival: Promise<void>;
  const commit = async (given) => {
    rival ??= updateState(store, "count", () => "5");
    return rival.then(() => store.commit(given));
  };
  const { run, result } = await engineOn(made, { memory: () => ({ ...store, commit }) })(COUNTING, {
    allowFailures: 1,
  });
  expect([result, run.unhandled.length, run.verdict]).toEqual([5, 1, { passed: true }]);
});
