import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { sendControl } from "../guest/journal/index.js";
import { statusIs } from "./rigs/held-run.js";
import { deployed } from "./rigs/scheduled.js";
import { eventually, META } from "./rigs/world.js";

const note = (word) => `await shell('echo ${word} >> "$BASE/ran"')`;
const fails = `await parallel([() => shell('echo bad >> "$BASE/ran"; exit 1', { rejectOnFailure: true })])`;
const waitingJobs = (w, count) =>
  eventually(async () => {
    const waiting = (await w.jobs()).filter((job) => job.waiting_for === "answer");
    expect(waiting).toHaveLength(count);
    return waiting;
  });

test("a job that waits holds no place and no clock, lets go of its sandbox, and comes back as it stood", async () => {
  const scheduler = { workflow: "flow.js", timeout: "1m", allow_failures: 1, triggers: [{ name: "t", event: "none" }] };
  const flow = `${META}${fails}; ${note("before")}; const yes = await approve("Ship?"); ${note("after")}; return yes;`;
  const w = await deployed({ a: { scheduler } }, { "flow.js": flow }, { now: "2030-01-01T00:00:00.900Z" });
  await w.ok(["scheduler", "trigger", "a", "t", "-d"]);
  await waitingJobs(w, 1);
  await w.ok(["scheduler", "trigger", "a", "t", "-d"]);
  const [first, second] = (await waitingJobs(w, 2)).map((job) => job.runs[0].run_id);
  expect((await w.ok(["scheduler", "runs"])).stdout).toContain("waiting for an answer");

  w.setClock("2030-01-02T00:00:00.900Z");
  await eventually(async () => expect((await w.json(["ps"])).sandboxes).toEqual([]));
  await w.killDaemon();
  await statusIs(w, first, { status: "parked", waitingFor: "answer", counts: { waiting: 1 } });
  expect((await w.ok(["workflow", "runs"])).stdout).toContain("waiting for an answer");
  const [, next] = /It goes on as (run_[\w-]+)/.exec((await w.ok(["workflow", "approve", first])).stdout);
  await statusIs(w, next, { status: "completed", result: true, failedCount: 1 });
  await w.ok(["workflow", "stop", second]);
  await w.jobsAre(["succeeded", "canceled"]);
  expect(w.lines("ran")).toEqual(["bad", "before", "bad", "before", "after"]);
});

test("an answer counts only if it came through the daemon", async () => {
  const w = await deployed(
    { a: { scheduler: { workflow: "flow.js" } } },
    { "flow.js": `${META}return approve("Ship?");` },
  );
  const invoked = w.invoke("a");
  const [{ runs }] = await waitingJobs(w, 1);
  const dir = join(w.home, "projects/p/a/runs", runs[0].run_id);
  await expect(sendControl(dir, { type: "approve", call: 1, answer: "yes" })).rejects.toThrow("not waiting");
  await w.ok(["workflow", "approve", runs[0].run_id, "--answer", "no"]);
  await invoked;
  expect(await w.json(["workflow", "resume", runs[0].run_id, "--run-id", "again"])).toMatchObject({ result: false });

  const journal = join(dir, "../again/journal.jsonl");
  writeFileSync(journal, readFileSync(journal, "utf8").replaceAll('{"json":false}', '{"json":true}'));
  await w.ok(["workflow", "resume", "again", "--run-id", "edited", "--detach"]);
  await statusIs(w, "edited", { waitingFor: "answer", calls: [{ reason: "no such answer was given" }] });
});

test("a job that waits leaves a sticky sandbox to the next, and with its answer waits for that one", async () => {
  const flow = `${META}if (args.asks) await approve("Ship?");
    await shell('echo ' + args.asks + ' >> "$BASE/ran"; until [ -e "$BASE/go" ]; do sleep 0.1; done'); return 1;`;
  const scheduler = { workflow: "flow.js", sandbox_policy: "sticky", triggers: [{ name: "t", event: "none" }] };
  const w = await deployed({ a: { scheduler } }, { "flow.js": flow });
  const fire = (asks) => w.ok(["scheduler", "trigger", "a", "t", "-d", "--payload", JSON.stringify({ asks })]);
  await fire(true);
  const [{ runs }] = await waitingJobs(w, 1);
  await fire(false);
  await eventually(() => expect(w.lines("ran")).toEqual(["false"]));
  expect((await w.ok(["workflow", "approve", runs[0].run_id])).stdout).toMatch(
    /goes on as run_.*, once its scheduler's running job/,
  );
  expect((await w.jobs()).map((job) => job.waiting_for)).toEqual(["turn", undefined]);
  w.touch("go");
  await w.jobsAre(["succeeded", "succeeded"]);
  expect(w.lines("ran")).toEqual(["false", "true"]);
});
