import fc from "fast-check";
import { expect, test } from "vitest";
import { withEarlierIds } from "./trigger-ids.js";
import { declaredTriggers } from "./triggers.js";

const deploy = (triggers, before) => withEarlierIds(declaredTriggers("p", "a", { triggers }), before);
const on = (topic, prompt, name) => ({ event: { topic }, prompt, name });

test("naming, moving, inserting and removing triggers changes no other's id", () => {
  const file = fc.uniqueArray(fc.tuple(fc.constantFrom("x", "y"), fc.constantFrom("p", "q", "r"), fc.boolean()), {
    selector: ([topic, prompt]) => topic + prompt,
  });
  const property = fc.property(file, file, (...files) => {
    const [first, second] = files.map((all) =>
      all.map(([topic, prompt, named], at) => on(topic, prompt, named ? `n${at}` : undefined)),
    );
    const before = deploy(first);
    const after = deploy(second, before);
    expect(new Set(after.map(({ id }) => id)).size).toBe(after.length);
    for (const { id, declared } of after) {
      const same = before.find(
        (one) => one.declared.prompt === declared.prompt && one.schedule.topic === declared.event.topic,
      );
      if (same) expect(id).toBe(same.id);
    }
    expect(deploy(second, after)).toEqual(after);
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("an edit keeps an id where it is plain which trigger is meant, and only there", () => {
  const before = deploy([on("x", "label"), { cron: "0 3 * * *", prompt: "tidy" }]);
  const kept = (triggers) => deploy(triggers, before).map(({ id }) => before.findIndex((one) => one.id === id));
  expect(kept([{ cron: "0 4 * * *", prompt: "tidy" }, on("x", "label it")])).toEqual([1, 0]);
  expect(kept([on("x", "close"), on("x", "merge")])).toEqual([-1, -1]);
});

test("a script's trigger keeps its id when it is moved or named, and the script still finds it", () => {
  const registered = (id) => ({ id, schedule: { kind: "event", topic: "x" }, callback: "f" });
  const before = withEarlierIds([registered("auto-000000000000")]);
  for (const id of ["auto-111111111111", "triage"])
    expect(withEarlierIds([registered(id)], before)).toMatchObject([{ id: "auto-000000000000", registeredAs: id }]);
});
