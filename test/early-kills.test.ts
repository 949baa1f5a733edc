import { join } from "node:path";
import { expect, test } from "vitest";
import { META, world } from "./rigs/world.js";

/** Loaded into the engine, it has the first one die at once, and the second when its run has a folder and no journal. */
const DYING = `const fs = require("node:fs");
  fs.appendFileSync(__dirname + "/starts", ".");
  const start = fs.statSync(__dirname + "/starts").size;
  const die = () => process.kill(process.pid, "SIGKILL");
  if (start === 1) die();
  const { openSync } = fs;
  fs.openSync = (path, ...rest) => (start === 2 && /journal/.test(path) ? die() : openSync(path, ...rest));`;

test("a job goes on when its engine is killed before there is a journal", async () => {
  const w = world({ "flow.js": `${META}return agent("x");`, "dying.cjs": DYING });
  const env = { NODE_OPTIONS: `--require ${join(w.dir, "dying.cjs")}` };
  const agent = { driver: { local: {} }, provider: "mock", env, scheduler: { workflow: "flow.js" } };
  w.write({ "agent-compose.yml": JSON.stringify({ agents: { a: agent } }) });
  await w.ok(["up"]);
  const job = await w.json(["scheduler", "invoke", "a"]);
  expect(job).toMatchObject({ status: "succeeded", runs: [{ status: "completed" }] });
  expect((await w.ok(["scheduler", "logs"])).stdout.match(/killed by SIGKILL/g)).toHaveLength(2);
  expect((await w.ok(["workflow", "runs"])).stdout.match(/run_\S+/g)).toEqual([job.runs[0].run_id]);
});
