import fc from "fast-check";
import { expect, test } from "vitest";
import { Joins } from "./joins.js";

test("whatever order calls finish in, a stage comes after its own item, and a join after the last stage of each", () => {
  const counts = fc.integer({ min: 1, max: 5 });
  fc.assert(
    fc.property(counts, counts, fc.infiniteStream(fc.nat()), (items, stages, picks) => {
      const joins = new Joins();
      let count = 0;
      const ask = (scope, expected) => {
        const call = { index: ++count, identity: { scope } };
        joins.asked(call);
        expect(joins.sets[joins.after.get(call.index)]).toEqual(expected);
        return call;
      };
      joins.ended(ask("root", undefined));
      const step = (item, stage, after) => ({
        item,
        stage,
        call: ask(`root/pipeline:item:${item}:stage:${stage}`, [after]),
      });
      const running = Array.from({ length: items }, (_, item) => step(item, 0, 1));
      const last = [];
      while (running.length > 0) {
        const [{ item, stage, call }] = running.splice(picks.next().value % running.length, 1);
        joins.ended(call);
        if (stage + 1 < stages) running.push(step(item, stage + 1, call.index));
        else last.push(call.index);
      }
      last.sort((a, b) => a - b);
      const setsBefore = joins.sets.length;
      for (const branch of [0, 1, 2]) ask(`root/parallel:${branch}`, last);
      expect(joins.sets).toHaveLength(setsBefore + 1);
    }),
    { seed: 7 },
  );
});
