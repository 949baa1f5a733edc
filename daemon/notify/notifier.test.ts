import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { serve } from "../../test/rigs/model-server.js";
import { Store } from "../store/store.js";
import { Notifier } from "./notifier.js";
import { retryDelayMs } from "./outbox.js";

const logger = { warn() {}, error: (about) => expect.unreachable(String(about.err)) };

/** A project with one channel. `statusOf` is how that answers a request. */
async function rig(statusOf = () => 200) {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const taken = [];
  const server = createServer(async (request, response) => {
    const message = await json(request);
    const status = statusOf(message, request.url);
    if (status === 200) taken.push(message);
    response.writeHead(status).end();
  });
  const origin = `http://127.0.0.1:${await serve(server)}`;
  const store = new Store(":memory:");
  const deploy = (path) =>
    store.projects.save({ spec: { name: "p", notify: [{ url: origin + path, format: "json", on: ["failed"] }] } }, {});
  deploy("/first");
  const notifier = new Notifier(store, logger);
  /** Lets a minute pass at a time, until so many messages have been taken. */
  const until = (count, sender = notifier) =>
    vi.waitFor(() => {
      vi.setSystemTime(Date.now() + 60_000);
      sender.flush();
      expect(taken).toHaveLength(count);
      return taken;
    }, 30_000);
  return { store, notifier, deploy, until };
}
const failed = (title) => ({ kind: "failed", project: "p", title });

test("the same failure is one message and a count, another is its own, and recovery is told once", async () => {
  const { notifier, until } = await rig();
  for (const id of ["run_1f", "run_2e", "run_3d"]) notifier.trouble("a", `${id} broke after 12 ms`, failed("broke"));
  notifier.trouble("a", "no key", failed("no key"));
  await until(2);
  notifier.trouble("a", "run_4c broke after 9 ms", failed("broke"));
  notifier.tell({ ...failed("not asked for"), kind: "result" });
  for (const _ of [1, 2]) notifier.recovered("p", "a", (count) => ({ ...failed(`after ${count}`), kind: "recovered" }));
  for (const _ of [1, 2]) notifier.tell(failed("once"), "key");
  notifier.tell(failed("last"));
  expect((await until(5)).map(({ title, count }) => `${title} ${count}`)).toEqual([
    "broke 3",
    "no key 1",
    "after 5 1",
    "once 1",
    "last 1",
  ]);
});

test("messages outlast their sender and a service that is down, in order, and one that is refused holds up no other", async () => {
  let outages = 3;
  const { store, notifier, until } = await rig(({ title }) => (outages-- > 0 ? 503 : title === "refused" ? 400 : 200));
  for (const title of ["one", "refused", "two"]) notifier.tell(failed(title));
  const next = new Notifier(store, logger);

  expect((await until(2, next)).map(({ title }) => title)).toEqual(["one", "two"]);
  await vi.waitFor(() => expect(store.outbox.backlog("p")).toMatchObject([{ count: 1, error: "400" }]), 30_000);
});

test("an address that is mended gets what the wrong one did not", async () => {
  const { notifier, deploy, until } = await rig((_message, path) => (path === "/first" ? 404 : 200));
  notifier.tell(failed("kept"));
  notifier.flush();
  deploy("/second");
  expect(await until(1)).toMatchObject([{ title: "kept" }]);
});

test("in its first hour a message is tried at least once a minute", () => {
  for (let attempts = 1; attempts < 100; attempts++)
    expect(retryDelayMs(attempts, 3_599_000, 900_000)).toBeLessThan(60_000);
});
