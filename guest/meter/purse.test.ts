import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { CapReached, Purse } from "./purse.js";

const { signal } = new AbortController();

test("however many ask at once, a cap is reached, and passed by less than one request", async () => {
  const dollars = (max) => fc.integer({ min: 1, max }).map((cents) => cents / 100);
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 64 }), dollars(500), dollars(100), async (width, usd, each) => {
      const purse = new Purse();
      let spent = 0;
      const caps = () => [{ id: "run", usd, spent: () => spent, park: () => ({ reason: "used up" }) }];
      const spend = async () => {
        for (;;) {
          // Going by its size, it is far cheaper than it turns out.
          const settle = await purse.admit(caps, { model: "m", usd: () => 0.001 }, signal);
          await nextTurn();
          spent += each;
          settle(each);
        }
      };
      const ends = await Promise.allSettled(Array.from({ length: width }, spend));
      for (const { reason } of ends) expect(reason).toBeInstanceOf(CapReached);
      expect(spent).toBeGreaterThanOrEqual(usd);
      expect(spent).toBeLessThan(usd + each + 1e-9);
    }),
    { seed: 3, numRuns: 40 },
  );
});

test("far from a cap, and for a free model, no request waits for another", async () => {
  const purse = new Purse();
  const capAt = (usd) => () => [{ id: `${usd}`, usd, spent: () => 0, park: () => ({ reason: "" }) }];
  (await purse.admit(capAt(100), { model: "m", usd: () => 0.1 }, signal))(0.1);
  const asked = Array.from({ length: 200 }, () => [
    purse.admit(capAt(100), { model: "m", usd: () => 0.1 }, signal),
    purse.admit(capAt(1), { model: "free", usd: () => 0 }, signal),
  ]);
  expect(await Promise.all(asked.flat())).toHaveLength(400);
});

test("a request holds its reserve until it ends, however long that takes and whatever others cost", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const purse = new Purse();
  const ask = (usd) =>
    purse.admit(
      () => [{ id: "run", usd, spent: () => 0, park: () => ({ reason: "" }) }],
      { model: "m", usd: () => 0.01 },
      signal,
    );
  const settleSlow = await ask(1);
  (await ask(100))(0.01);
  const admitted = vi.fn();
  const waiting = ask(1).then(admitted);
  await vi.advanceTimersByTimeAsync(60_000);
  expect(admitted).not.toHaveBeenCalled();
  settleSlow(0.25);
  await waiting;
});
