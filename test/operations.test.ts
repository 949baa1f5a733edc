import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { composeFile, deployed, main, withDaemon } from "./rigs/scheduled.js";
import { CLI, eventually, isAlive, META, ROOT, world } from "./rigs/world.js";

const WAITS = main(
  `return scheduler.shell('echo >> "$BASE/began"; until [ -e "$BASE/go" ]; do sleep 0.1; done; echo old').stdout`,
);

test("ten commands that race to start the daemon get one, and two ups at once give one whole project", async () => {
  const w = withDaemon(world());
  const versionOf = (name) => composeFile({ [`${name}1`]: main(""), [`${name}2`]: main("") })["agent-compose.yml"];
  w.write({ "agent-compose.yml": versionOf("x"), "y.yml": versionOf("y") });
  const ups = [[], ["-f", "y.yml"]].map((file) => w.json([...file, "up", "--driver", "local"]));
  await Promise.all(Array.from({ length: 8 }, () => w.ok(["project", "ls"])));
  const replies = await Promise.all(ups);
  expect(readFileSync(join(w.home, "daemon.log"), "utf8").match(/daemon started/g)).toHaveLength(1);
  expect(replies.map(({ revision }) => revision.revision).sort()).toEqual([1, 2]);
  const last = replies[0].revision.revision === 2 ? "x" : "y";
  const { agents, schedulers } = await w.json(["inspect", "project"]);
  expect([agents.map(({ name }) => name), schedulers.map((one) => one.agent_name)]).toEqual(
    Array(2).fill([`${last}1`, `${last}2`]),
  );
});

/** The built package, under a lower version number. */
function olderInstall({ base, exec }) {
  const dist = join(base, "older/dist");
  cpSync(join(ROOT, "dist"), dist, { recursive: true });
  for (const name of ["package.json", "node_modules"]) symlinkSync(join(ROOT, name), join(dist, "..", name));
  const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  for (const name of readdirSync(dist).filter((one) => one.endsWith(".js")))
    writeFileSync(join(dist, name), readFileSync(join(dist, name), "utf8").replaceAll(`"${version}"`, '"0.0.9"'));
  writeFileSync(join(dist, "guest/bundle-id"), "0000000000000009\n");
  const cli = join(dist, "cli.js");
  return (...args) => exec(process.execPath, [cli, ...args]);
}

test("a newer command line replaces an older daemon, whose job goes on, and an older one replaces nothing", async () => {
  const w = await deployed({ a: WAITS });
  const older = olderInstall(w);
  await w.ok(["daemon", "stop"]);
  const invoked = older("scheduler", "invoke", "a");
  await eventually(() => expect(w.lines("began")).toHaveLength(1));
  const before = await w.json(["status"]);
  expect(before.version).toBe("0.0.9");

  await Promise.all([w.ok(["ps"]), w.ok(["ls"])]);
  const after = await w.json(["status"]);
  expect(after.version).not.toBe("0.0.9");
  await eventually(() => expect(isAlive(before.pid)).toBe(false));
  w.touch("go");
  expect((await invoked).stdout).toContain('Result: "old\\n"');
  await older("ps");
  expect([w.lines("began").length, (await w.json(["status"])).pid]).toEqual([1, after.pid]);
});

test("a job keeps its own revision across a restart, which reads daemon.env and rotates the log", async () => {
  const w = await deployed({ a: WAITS });
  const { stdout } = await w.ok(["daemon", "install", "--json"]);
  const unit = readFileSync(JSON.parse(stdout).path, "utf8");
  const argv = /^ExecStart=(.*)$/m
    .exec(unit)[1]
    .match(/"[^"]*"/g)
    .map((word) => JSON.parse(word));
  expect([argv[0], ...argv.slice(-2)]).toEqual([process.execPath, CLI, "daemon"]);
  expect(unit).toContain(`"AGENT_COMPOSE_HOME=${w.home}"`);
  const invoked = w.invoke("a");
  await eventually(() => expect(w.lines("began")).toHaveLength(1));
  const timed = { a: { scheduler: { script: 'scheduler.cron("@yearly", () => "new")' } } };
  expect((await w.up(timed)).stderr).not.toContain("daemon install");

  writeFileSync(join(w.home, "daemon.env"), "HTTP_LISTEN=127.0.0.1:0\n");
  appendFileSync(join(w.home, "daemon.log"), "x".repeat(11 * 2 ** 20));
  expect((await w.json(["daemon", "restart"])).listening).toMatch(/^http:\/\/127/);
  await eventually(() => expect(statSync(join(w.home, "daemon.log")).size).toBeLessThan(2 ** 20));
  expect(statSync(join(w.home, "daemon.log.1")).size).toBeGreaterThan(10 * 2 ** 20);
  w.touch("go");
  expect(await invoked).toMatchObject({ status: "succeeded", result_json: '"old\\n"' });
  await w.ok(["daemon", "uninstall"]);
  expect((await w.up(timed)).stderr).toContain("daemon install");
});

test("an idle sticky sandbox stops and comes back, and retention deletes old jobs with all that is theirs", async () => {
  const agents = {
    sticky: {
      sandbox: { idle_timeout: "10m" },
      ...main('return scheduler.shell("echo x >> f; cat f").stdout', { sandbox_policy: "sticky" }),
    },
    fresh: { scheduler: { workflow: "flow.js" } },
  };
  const w = await deployed(
    agents,
    { "flow.js": `${META}return 1;` },
    { top: { retention: { max_age: "7d", max_jobs: 1 } }, now: "2030-01-01T00:00:00.900Z" },
  );
  await w.invoke("sticky");
  const [old, kept] = [await w.invoke("fresh"), await w.invoke("fresh")];
  w.setClock("2030-01-01T00:11:00.900Z");
  await eventually(async () => expect((await w.json(["ps"])).sandboxes).toEqual([]));
  expect((await w.invoke("sticky")).result_json).toBe('"x\\nx\\n"');

  const hasRun = ({ runs }) => existsSync(join(w.home, "projects/p/fresh/runs", runs[0].run_id));
  const sandboxesAre = (count) => eventually(() => expect(readdirSync(join(w.home, "sandboxes"))).toHaveLength(count));
  await w.up(agents);
  await sandboxesAre(2);
  expect([hasRun(old), hasRun(kept)]).toEqual([false, true]);
  w.setClock("2030-01-09T00:00:00.900Z");
  // By its age alone. The sticky agent's job is as old, but is its latest.
  w.write(composeFile(agents, { retention: { max_age: "7d" } }));
  await w.ok(["up", "--driver", "local"]);
  const latest = await w.invoke("fresh");
  await w.ok(["up", "--driver", "local"]);
  await w.jobsAre(["succeeded", "succeeded"]);
  await sandboxesAre(2);
  expect([hasRun(kept), hasRun(latest)]).toEqual([false, true]);
});
