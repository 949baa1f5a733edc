import { expect, test } from "vitest";
import { Serial } from "./serial.js";

test("a task that gives up its wait is never run, and the next one is", async () => {
  const [serial, stop, ran] = [new Serial(), new AbortController(), []];
  let finish: () => void;
  serial.run(
    "key",
    () =>
      new Promise<void>((resolve) => {
        finish = resolve;
      }),
  );
  const waiting = serial.run("key", async () => ran.push("stopped"), stop.signal);
  const next = serial.run("key", async () => ran.push("next"));
  stop.abort("too late");
  await expect(waiting).rejects.toBe("too late");
  finish();
  await next;
  expect(ran).toEqual(["next"]);
});
