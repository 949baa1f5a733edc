import fc from "fast-check";
import { expect, test } from "vitest";
import { parseCron } from "../daemon/compose/cron.js";
import { composeFile, deployed, main } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META } from "./rigs/world.js";

const NEW_YORK = "America/New_York";
const script = (text, more = {}) => ({ scheduler: { script: text, ...more } });

test.each([
  ["30 2 * * *", NEW_YORK, "2026-03-07T12:00Z", ["03-08T07:30", "03-09T06:30"]],
  ["30 1 * * *", NEW_YORK, "2026-10-31T12:00Z", ["11-01T05:30", "11-02T06:30"]],
  ["*/30 * * * *", NEW_YORK, "2026-11-01T05:00Z", ["11-01T05:30", "11-01T06:00", "11-01T06:30", "11-01T07:00"]],
  ["0 0 13 * 5", "UTC", "2026-01-08T00:00Z", ["01-09T00:00", "01-13T00:00", "01-16T00:00"]],
  ["5/20 * * * *", "UTC", "2026-01-01T00:00Z", ["01-01T00:05", "01-01T00:25", "01-01T00:45", "01-01T01:05"]],
  ["CRON_TZ=Asia/Tokyo 0 0 9 ? jan MON", "UTC", "2026-01-01T00:00Z", ["01-05T00:00", "01-12T00:00"]],
  ["@weekly", "UTC", "2026-01-01T00:00Z", ["01-04T00:00", "01-11T00:00"]],
  ["@every 1h30m", "UTC", "2026-01-01T00:00Z", ["01-01T01:30", "01-01T03:00"]],
])("the slots of %s in %s after %s", (expression, zone, from, slots) => {
  const { next } = parseCron(expression, zone);
  let at = Date.parse(from);
  for (const slot of slots) {
    at = next(at);
    expect(new Date(at).toISOString().slice(5, 16)).toBe(slot);
  }
});

test("a daily cron has one slot on each day around a change of the clocks", () => {
  const changes = [
    [NEW_YORK, "2026-03-08"],
    [NEW_YORK, "2026-11-01"],
    ["Europe/Paris", "2026-03-29"],
    ["Europe/Paris", "2026-10-25"],
  ];
  const property = fc.property(fc.constantFrom(...changes), fc.nat(4), fc.nat(59), ([timeZone, day], hour, minute) => {
    const { next } = parseCron(`${minute} ${hour} * * *`, timeZone);
    let at = Date.parse(`${day}T12:00Z`) - 2 * 86_400_000;
    const days = [-1, 0, 1].map(() => {
      at = next(at);
      return (Date.parse(new Date(at).toLocaleDateString("sv", { timeZone })) - Date.parse(day)) / 86_400_000;
    });
    expect(days).toEqual([-1, 0, 1]);
  });
  fc.assert(property, { seed: 5, numRuns: 40 });
});

/** A project whose daemon reads the time that the test sets. */
async function atMidnight(agents, files) {
  const w = await deployed(agents, files, { now: "2030-01-01T00:00:00.900Z" });
  return { ...w, setClock: (time) => w.setClock(`2030-01-01T${time}.900Z`) };
}

test("each slot is recorded once, fired or skipped with its reason, when the daemon is down or the clock jumps", async () => {
  const hourly = (catch_up) => script('scheduler.cron("h", "0 * * * *", () => {}, { tz: "UTC" })', { catch_up });
  const w = await atMidnight({ once: hourly(), all: hourly("all"), none: hourly("none") });
  const expected = { once: [], all: [], none: [] };
  const threeSlotsLater = async () => {
    expected.once.push("skipped", "skipped", "succeeded");
    expected.all.push("succeeded", "succeeded", "succeeded");
    expected.none.push("skipped", "skipped", "skipped");
    for (const [agent, statuses] of Object.entries(expected)) {
      const jobs = await w.jobsAre(statuses, agent);
      expect(jobs.map(({ slot }) => new Date(slot).getUTCHours())).toEqual(statuses.map((_, n) => n + 1));
      for (const { status, error, slot } of jobs)
        expect(error).toEqual(
          status === "skipped" ? expect.stringMatching(`${slot} passed .*catch_up is ${agent}`) : undefined,
        );
    }
  };
  await w.killDaemon();
  w.setClock("03:30:00");
  await threeSlotsLater();
  w.setClock("06:30:00");
  await threeSlotsLater();

  const nextIs = (time) =>
    eventually(async () => expect((await w.ok(["scheduler", "ls", "all"])).stdout).toContain(time));
  w.setClock("04:30:00");
  await nextIs("T05:00:00");
  w.setClock("06:30:00");
  await nextIs("T07:00:00");
  expect(await w.jobs()).toHaveLength(18);
  expect((await w.ok(["scheduler", "ls", "none"])).stdout).toMatch(
    /0 \* \* \* \* \(UTC\) +2030-01-01T07:00.* skipped$/,
  );
});

test("declared triggers fire on time, together too, and a spent timeout stays spent", async () => {
  const triggers = [
    { name: "every", interval: "30s" },
    { name: "once", timeout: "30s" },
    { name: "paris", cron: "0 2 * * *", timezone: "Europe/Paris" },
  ];
  const agents = {
    a: { scheduler: { workflow: "flow.js", sandbox_policy: "sticky", triggers } },
    off: script("scheduler.interval(() => {}, 1000)", { enabled: false }),
  };
  const w = await atMidnight(agents, { "flow.js": `${META}return 1;` });
  w.setClock("00:00:30");
  const jobs = await w.jobsAre(["succeeded", "succeeded"]);
  expect(jobs.map((job) => job.trigger_source).sort()).toEqual(["interval:30000", "timeout:30000"]);
  await w.ok(["down"]);
  await w.up(agents);
  const next = (await w.json(["scheduler", "ls"])).triggers.map((one) => one.next_fire_at?.slice(11, 19));
  expect(next).toEqual(["00:01:00", undefined, "01:00:00", undefined]);
  expect((await w.ok(["scheduler", "inspect", "paris"])).stdout).toContain("timezone: Europe/Paris");
  expect(await w.cli(["scheduler", "trigger", "a", "pariss"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining('"paris"'),
  });
});

test("each concurrency policy deals with an overlap in its own way", async () => {
  const wait = `scheduler.interval("t", () => scheduler.shell('until [ -e "$BASE/go" ]; do sleep 0.1; done'), 10000)`;
  const policies = ["skip", "parallel", "queue", "replace"];
  const w = await atMidnight(
    Object.fromEntries(
      policies.map((one) => [one, script(wait, { concurrency_policy: one, sandbox_policy: "sticky" })]),
    ),
  );
  w.setClock("00:00:10");
  await w.jobsAre(["running", "running", "running", "running"]);
  w.setClock("00:00:20");
  expect((await w.jobsAre(["running", "skipped"], "skip"))[1].error).toContain("concurrency_policy is skip");
  await w.jobsAre(["running", "running"], "parallel");
  await w.jobsAre(["running", "queued"], "queue");
  const [replaced, last] = await w.jobsAre(["canceled", "running"], "replace");
  expect(replaced.error).toBe(`replaced by job ${last.short_id}`);
  expect(await w.cli(["scheduler", "invoke", "skip"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("is busy"),
  });
  expect(await w.json(["scheduler", "stop", last.short_id, "--reason", "enough"])).toMatchObject({
    stop_requested: true,
    run: { status: "canceled", error: "enough" },
  });
  w.touch("go");
  await w.jobsAre(["succeeded", "succeeded"], "queue");
});

test("a job has no time limit but its own, and on_failure tells of it", async () => {
  const sleep = `scheduler.shell('echo $$ >> "$BASE/pids"; exec sleep 600')`;
  const w = await atMidnight({
    limited: main(sleep, { timeout: "1m", on_failure: "jobs.failed" }),
    free: main(sleep),
    pager: script('scheduler.on("jobs.failed", ({ payload }) => payload.body)'),
  });
  const [limited] = [w.invoke("limited"), w.cli(["scheduler", "invoke", "free"])];
  await eventually(() => expect(w.lines("pids")).toHaveLength(2));
  w.setClock("23:00:00");
  expect(await limited).toMatchObject({ status: "failed", error: expect.stringContaining("timeout of 1m") });
  const [told] = await w.jobsAre(["succeeded"], "pager");
  expect(JSON.parse(told.result_json)).toMatchObject({
    agentName: "limited",
    error: expect.stringContaining("timeout of 1m"),
  });
  await w.jobsAre(["running"], "free");
});

test("a retry resumes the failed run, and repeats no call of a script that came before the failure", async () => {
  const w = await deployed({}, { "flow.js": `${META}return [await agent("paid for"), await agent("flaky")];` });
  const agents = standIn(w, ({ prompt, attempt, fail }) =>
    prompt === "flaky" && attempt === 1 ? fail("not logged in") : undefined,
  );
  const { CODEX_BIN, STAND_IN_DIR } = w.env;
  const retry = { max: 2, delay: "1ms" };
  const flaky = 'echo >> "$BASE/second"; [ $(wc -l < "$BASE/second") -gt 1 ]';
  await w.up({
    flow: { env: { CODEX_BIN, STAND_IN_DIR }, scheduler: { workflow: "flow.js", retry } },
    steps: main(
      `scheduler.shell('echo >> "$BASE/first"'); if (!scheduler.shell('${flaky}').success) throw new Error("no")`,
      { retry },
    ),
    hopeless: main('throw new Error("never")', { retry }),
  });
  const [flow, steps, hopeless] = await Promise.all(["flow", "steps", "hopeless"].map((agent) => w.invoke(agent)));
  expect(flow).toMatchObject({ status: "succeeded", runs: [{ status: "failed" }, { status: "completed" }] });
  expect(agents.take()).toEqual(["paid for", "flaky", "flaky"]);
  expect([steps.status, w.lines("first").length, w.lines("second").length]).toEqual(["succeeded", 1, 2]);
  expect(await w.json(["inspect", "run", hopeless.job_id])).toMatchObject({ status: "failed", attempt: 3 });
});

test("a burst of events is queued in order, stays in its project, and a loop is cut off", async () => {
  const listener = script(
    'scheduler.on("tick.*", "ear", (event) => [event.topic, event.payload.body.n, event.payload.correlationId])',
  );
  const w = await deployed({
    source: main('for (let n = 0; n < 5; n++) scheduler.event.publish("tick.n", { n, correlationId: "c" })'),
    listener,
    loop: script('scheduler.on("again", "round", () => { scheduler.event.publish("again", {}) })'),
  });
  w.write({ "other/agent-compose.yml": composeFile({ listener }, { name: "other" })["agent-compose.yml"] });
  await w.ok(["up", "--driver", "local"], { cwd: `${w.dir}/other` });
  await w.invoke("source");
  const heard = await w.jobsAre(Array(5).fill("succeeded"), "listener");
  expect(heard.map((job) => JSON.parse(job.result_json))).toEqual([0, 1, 2, 3, 4].map((n) => ["tick.n", n, "c"]));
  expect(await w.jobs("-p", "other")).toEqual([]);

  await w.ok(["scheduler", "trigger", "loop", "round"]);
  const [cut] = await w.jobsAre(["failed"], "loop", "--status", "failed");
  expect(cut.error).toContain("a loop of events was cut off, after 32 in a row: again → again");
  expect(
    (await w.json(["scheduler", "prune", "--scheduler", "loop", "--status", "succeeded", "--force"])).removed,
  ).toHaveLength(32);
  await w.jobsAre(["failed"], "loop");
});

test("a declared trigger's payload reaches its agent and its workflow, from an event and by hand", async () => {
  const w = await deployed({}, { "flow.js": `${META}return args;` });
  const agents = standIn(w);
  const { CODEX_BIN, STAND_IN_DIR } = w.env;
  await w.up({
    source: main('scheduler.event.publish("push", { branch: "from-event" })'),
    talker: {
      env: { CODEX_BIN, STAND_IN_DIR },
      scheduler: { triggers: [{ event: { topic: "push" }, prompt: "Review it." }] },
    },
    flow: {
      scheduler: {
        triggers: [{ name: "on-push", event: "push", workflow: { file: "flow.js", args: { base: "main" } } }],
      },
    },
  });
  await w.invoke("source");
  await w.jobsAre(["succeeded"], "talker");
  expect(agents.take()).toEqual([expect.stringMatching(/^Review it\..*"branch":"from-event"/s)]);
  const [fired] = await w.jobsAre(["succeeded"], "flow");
  expect(JSON.parse(fired.result_json).result).toEqual({ base: "main", branch: "from-event" });
  const byHand = await w.ok(["scheduler", "trigger", "flow", "on-push", "--payload", '{"branch": "by-hand"}']);
  expect(byHand.stdout).toMatch(/Status: succeeded\nResult: .*"base":"main","branch":"by-hand"/);
  expect(await w.cli(["scheduler", "invoke", "talker"])).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("scheduler trigger"),
  });
});

test("a script that loops or allocates for ever fails its own job, while others fire", async () => {
  const w = await deployed({
    loops: main("for (;;) {}"),
    hoards: main('const all = []; for (;;) all.push("x".repeat(1e6) + all.length)'),
    other: script("scheduler.interval(() => {}, 2000)"),
  });
  expect(await Promise.all([w.invoke("loops"), w.invoke("hoards")])).toMatchObject([
    { status: "failed", error: expect.stringContaining("loop") },
    { status: "failed", error: expect.stringContaining("memory") },
  ]);
  const [loop] = await w.jobs("loops");
  const meanwhile = ({ started_at }) => loop.started_at < started_at && started_at < loop.completed_at;
  await eventually(async () => expect((await w.jobs("other", "--status", "succeeded")).some(meanwhile)).toBe(true));
});
