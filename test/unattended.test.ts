import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { serve } from "./rigs/model-server.js";
import { composeFile, deployed, main, withDaemon } from "./rigs/scheduled.js";
import { freePort, startNtfy, toolPath } from "./rigs/servers.mjs";
import { standIn } from "./rigs/stand-in.js";
import { CLI, eventually, META, processesMentioning, world } from "./rigs/world.js";

test("a failure that became null fails the command, and one that was caught does not", async () => {
  const w = world({
    "caught.js": `${META}return parallel([() => agent("x").catch(() => "handled")]);`,
    "nulled.js": `${META}return parallel([() => agent("x")]);`,
    ".claude/workflows/lenient.js": `${META}return [await agent("x")];`,
  });
  standIn(w, ({ fail }) => fail("it broke"));
  const runs = [["caught.js"], ["nulled.js"], ["nulled.js", "--allow-failures", "1"], [".claude/workflows/lenient.js"]];
  const ended = await Promise.all(runs.map((args) => w.cli(["workflow", "run", ...args, "--json"])));
  expect(ended.map(({ exitCode }) => exitCode)).toEqual([0, 1, 0, 1]);
  for (const { stdout } of ended) expect(JSON.parse(stdout)).toMatchObject({ status: "completed", failedCount: 1 });
});

test.skipIf(!existsSync(toolPath("ntfy")))(
  "people hear of a failure, answer by a link, and hear that a retry mended it",
  async () => {
    const ntfy = await startNtfy();
    onTestFinished(ntfy.remove);
    const address = `127.0.0.1:${await freePort()}`;
    const flow = `${META}await shell('echo >> "$BASE/paid"');
    const [checked] = await parallel([() => shell('test -e "$BASE/mended" || { echo "@everyone $TOKEN"; exit 1; }', { rejectOnFailure: true })]);
    return checked && approve("Ship <b>" + args.what + "</b>?");`;
    const a = { env: { TOKEN: { value: "hunter2", secret: true } }, scheduler: { workflow: "flow.js" } };
    const top = { notify: [{ url: "$" + "{NTFY}", format: "ntfy" }], public_url: `http://${address}` };
    const w = await deployed({ a }, { "flow.js": flow }, { top, env: { HTTP_LISTEN: address, NTFY: ntfy.url } });
    const message = (number) => eventually(async () => (await ntfy.messages())[number] ?? expect.unreachable());
    expect((await w.json(["notify", "test"])).results).toMatchObject([{ ok: true, status: 200 }]);

    const { status, job_id } = await w.invoke("a", "--payload", '{"what": 1234567890123456789}');
    const failure = await message(1);
    expect([status, failure.title]).toEqual(["failed", "p/a failed"]);
    expect(failure.message).toMatch(/@\u200beveryone \[REDACTED\].*Cost: \$0\.00.*scheduler retry/s);

    w.touch("mended");
    const retried = w.json(["scheduler", "retry", job_id]);
    const { click } = await message(2);
    for (const _ of [1, 2]) expect(await (await fetch(click)).text()).toContain("Ship &lt;b&gt;1234567890123456789");
    const answer = async (choice) =>
      (await fetch(click, { method: "POST", body: new URLSearchParams({ choice }) })).status;
    expect([await answer("7"), await answer("0"), await answer("1")]).toEqual([400, 200, 410]);
    expect(JSON.parse((await retried).result_json).result).toBe(true);
    expect([(await message(3)).title, w.lines("paid").length]).toEqual(["p/a recovered, after 1 failure", 1]);
  },
);

/** A channel of our own, and what it has been told. */
async function channel() {
  const heard = [];
  const server = createServer((request, response) =>
    json(request).then((message) => response.end(`${heard.push(message)}`)),
  );
  return {
    heard,
    kinds: () => heard.map(({ kind }) => kind),
    notify: [{ url: `http://127.0.0.1:${await serve(server)}` }],
  };
}

test("a run that parks, and the slots that it makes its scheduler skip, are each told once", async () => {
  const { heard, kinds, notify } = await channel();
  const w = await deployed(
    {},
    { "flow.js": `${META}return agent("x");` },
    { top: { notify }, now: "2030-01-01T00:00:00.900Z" },
  );
  standIn(w, ({ fail }) => fail("You've hit your usage limit"));
  const { CODEX_BIN, STAND_IN_DIR } = w.env;
  await w.up({
    a: { env: { CODEX_BIN, STAND_IN_DIR }, scheduler: { workflow: "flow.js", triggers: [{ interval: "1m" }] } },
  });
  w.setClock("2030-01-01T00:01:00.900Z");
  await eventually(() =>
    expect(heard).toMatchObject([{ kind: "parked", text: expect.stringContaining("usage limit") }]),
  );
  w.setClock("2030-01-01T00:04:00.900Z");
  await w.jobsAre(["running", "skipped", "skipped", "skipped"]);
  await eventually(() => expect(kinds()).toEqual(["parked", "missed", "missed"]));
  expect(heard.slice(1)).toMatchObject([
    { count: 2, text: expect.stringContaining("catch_up") },
    { count: 1, text: expect.stringContaining("is busy") },
  ]);
});

test("a script's job fails over its workflow's failures, and its retry pays for nothing twice", async () => {
  const step = (name, check) => `${META}await shell('echo ${name} >> "$BASE/ran"');
    return parallel([() => shell('${check}', { rejectOnFailure: true })]);`;
  const files = {
    "flaky.js": step("first", 'test -e "$BASE/tried" || ! touch "$BASE/tried"'),
    "sound.js": step("second", "true"),
  };
  const a = main('scheduler.workflow("flaky.js"); scheduler.log("between"); scheduler.workflow("sound.js")', {
    retry: { max: 1, delay: "1ms" },
  });
  const w = await deployed({ a }, files);
  const { status, runs } = await w.invoke("a");
  expect([status, runs.map((run) => run.failed_count), w.lines("ran")]).toEqual([
    "succeeded",
    [1, 0, 0, 0],
    ["first", "second"],
  ]);
});

test("a rehearsal leaves no state and sets off only rehearsals, and listings come a page at a time", async () => {
  const w = await deployed({
    a: main(`const count = () => scheduler.state.get("count") ?? 0;
      scheduler.state.set("count", count() + 1); scheduler.event.publish("work", {}); return count();`),
    b: { scheduler: { script: 'scheduler.on("work", () => {})' } },
  });
  const counts = [await w.invoke("a"), await w.invoke("a", "--mock"), await w.invoke("a")];
  expect(counts.map(({ result_json }) => result_json)).toEqual(["1", "2", "2"]);
  const heard = await w.jobsAre(Array(3).fill("succeeded"), "b");
  expect(heard.map(({ mock }) => mock)).toEqual([undefined, true, undefined]);

  const first = await w.json(["scheduler", "runs", "b", "--limit", "2"]);
  const rest = await w.json(["scheduler", "runs", "b", "--before", first.next_before]);
  expect([[...first.runs, ...rest.runs].reverse(), rest.next_before]).toEqual([heard, undefined]);
});

test("jobs past the limit on sandboxes say so, and get the place of one that is idle or only waits", async () => {
  const agents = {
    asks: { scheduler: { workflow: "flow.js", triggers: [{ name: "t", event: "none" }] } },
    holds: main(`scheduler.shell('echo >> "$BASE/began"; until [ -e "$BASE/go" ]; do sleep 0.1; done')`, {
      sandbox_policy: "sticky",
    }),
    next: main('scheduler.shell("true")'),
  };
  const w = await deployed(
    agents,
    { "flow.js": `${META}return approve("Ship?");` },
    { env: { AGENT_COMPOSE_MAX_SANDBOXES: "1" } },
  );
  await w.ok(["scheduler", "trigger", "asks", "t", "-d"]);
  const holding = w.invoke("holds");
  await eventually(() => expect(w.lines("began")).toHaveLength(1));
  const next = w.cli(["scheduler", "invoke", "next"]);
  await eventually(async () =>
    expect((await w.jobs()).map((job) => job.waiting_for)).toEqual(["answer", undefined, "sandbox"]),
  );
  w.touch("go");
  expect(await next).toMatchObject({
    exitCode: 0,
    stderr: expect.stringContaining("waiting for a sandbox: all 1 are in use"),
  });
  expect([(await holding).status, (await w.json(["ps"])).sandboxes]).toEqual(["succeeded", []]);
});

test.skipIf(process.getuid() !== 0)(
  "on a full disk the daemon stays up, refuses work, tells someone, and then goes on",
  async () => {
    const { kinds, notify } = await channel();
    const w = withDaemon(
      world({
        "flow.js": `${META}await shell('echo >> "$BASE/began"'); await shell('until [ -e "$BASE/go" ]; do sleep 0.1; done; echo >> "$BASE/ended"'); return "x".repeat(99999);`,
      }),
    );
    const [disk, socket] = [w.home, join(w.base, "daemon.sock")];
    mkdirSync(disk);
    // The disk exists only in the daemon's own mount namespace.
    const script =
      'mount -t tmpfs -o size=40m none "$AGENT_COMPOSE_HOME" && exec "$@" daemon >> "$AGENT_COMPOSE_HOME/daemon.log"';
    Object.assign(w.env, { AGENT_COMPOSE_SOCKET: socket });
    const daemon = w.exec("unshare", ["--mount", "sh", "-c", script, "sh", process.execPath, CLI]);
    await eventually(() => expect(existsSync(socket)).toBe(true));
    const agents = { a: { scheduler: { workflow: "flow.js" } }, b: main("") };
    w.write(composeFile(agents, { variables: { BASE: w.base }, notify }));
    await w.ok(["up", "--driver", "local"]);
    onTestFinished(() => w.cli(["down"]));
    onTestFinished(() => w.touch("go"));
    const invoked = w.invoke("a");
    await eventually(() => expect(w.lines("began")).toHaveLength(1));

    const filler = `/proc/${daemon.pid}/root${disk}/filler`;
    expect(() => writeFileSync(filler, Buffer.alloc(50 * 2 ** 20))).toThrow("ENOSPC");
    w.touch("go");
    expect((await w.cli(["scheduler", "invoke", "b"])).stderr).toContain(`the disk that holds ${disk} is full`);
    await eventually(() => expect(kinds()).toEqual(["failed"]));
    await w.jobsAre(["running"]);
    rmSync(filler);
    expect([(await invoked).status, w.lines("began").length]).toEqual(["succeeded", 1]);
    await eventually(() => expect(kinds()).toEqual(["failed", "recovered"]));
    expect((await w.json(["status"])).pid).toBe(daemon.pid);
  },
);

test("a command that is starting as its engine is killed does not outlive it", async () => {
  const dying = `const processes = require("node:child_process");
    const { spawn } = processes;
    processes.spawn = (...given) => {
      const child = spawn(...given);
      if (given[0] === "sleep") process.kill(process.pid, "SIGKILL");
      return child;
    };
    require("node:module").syncBuiltinESMExports();`;
  const w = world({ "flow.js": `${META}return shell(["sleep", "90"]);`, "dying.cjs": dying });
  const { signal } = await w.exec(process.execPath, [
    "--require",
    "./dying.cjs",
    CLI,
    "workflow",
    "run",
    "flow.js",
    "--allow-shell",
  ]);
  expect(signal).toBe("SIGKILL");
  await eventually(() => expect(processesMentioning(w.home)).toEqual([]));
});
