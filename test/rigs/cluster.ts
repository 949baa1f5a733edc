import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { hasServers, startTemporal, toolPath } from "./servers.mjs";
import { standIn } from "./stand-in.js";
import { eventually, isAlive, ROOT, world } from "./world.js";

export const temporalTest = test.skipIf(!hasServers);

/** One server for a test file. It is there once the tests run. */
export function temporalServer(options) {
  const server = {};
  beforeAll(async () => void (hasServers && Object.assign(server, await startTemporal(options))));
  afterAll(async () => {
    if (process.env.KEEP_HISTORIES) await keepHistories(server, process.env.KEEP_HISTORIES);
    await server.remove?.();
  });
  return server;
}

/** Writes the longest history of each kind of workflow and ending, as `test/fixtures/histories` holds them. */
async function keepHistories({ client, address }, dir) {
  const longest = new Map();
  for await (const one of client.workflow.list()) {
    const name = `${one.type}-${one.status.name.toLowerCase()}.json`;
    if (one.historyLength > (longest.get(name)?.historyLength ?? 0)) longest.set(name, one);
  }
  for (const [name, { workflowId, runId }] of longest) {
    const show = ["workflow", "show", "--address", address, "-w", workflowId, "-r", runId, "-o", "json"];
    const { stdout } = await execa(toolPath("temporal"), show);
    const text = JSON.stringify(JSON.parse(stdout)).replaceAll(`@${hostname()}`, "@host").replaceAll(ROOT, "/package/");
    writeFileSync(join(dir, name), `${text}\n`);
  }
}

/** Resolves when the worker takes calls. `done` is its process. */
export async function startWorker(w, flags = [], options = {}) {
  const done = w.cli(["worker", ...flags], options);
  let log = "";
  for (const stream of [done.stdout, done.stderr]) {
    stream.on("data", (chunk) => {
      log += chunk;
    });
  }
  await Promise.race([eventually(() => expect(log).toContain("worker started"), 180_000), done]);
  expect(log).toContain("worker started");
  onTestFinished(async () => {
    done.kill("SIGKILL");
    await done;
    // A worker that was killed leaves its sandbox for the next one to clear away.
    for (const pid of supervisorsOf(w)) process.kill(pid, "SIGKILL");
    await eventually(() => expect(supervisorsOf(w)).toEqual([]));
  });
  return { done, pid: done.pid, log: () => log };
}

export function supervisorsOf({ home }) {
  const within = (dir) => (existsSync(dir) ? readdirSync(dir).map((name) => join(dir, name)) : []);
  return within(join(home, "workers"))
    .flatMap((worker) => within(join(worker, "sandboxes")))
    .map((sandbox) => join(sandbox, "local.json"))
    .filter(existsSync)
    .map((record) => JSON.parse(readFileSync(record, "utf8")).pid)
    .filter(isAlive);
}

/** A world whose compose file has one agent, on the stand-in, and a task queue of its own. */
export function cluster(server, behaviour, { files = {}, env = {}, agent = {} } = {}) {
  const w = world(files, env);
  const agents = standIn(w, behaviour);
  const queue = crypto.randomUUID();
  const { CODEX_BIN, STAND_IN_DIR } = w.env;
  delete w.env.CODEX_BIN; // Only workers may launch it.
  w.write({
    "agent-compose.yml": JSON.stringify({
      executor: { temporal: { address: server.address, task_queue: queue, heartbeat_timeout: "8s" } },
      agents: {
        helper: { driver: { local: {} }, system_prompt: "Be brief.", env: { CODEX_BIN, STAND_IN_DIR }, ...agent },
      },
    }),
  });
  /** The first alone, since it makes the workflow bundle that the others take. */
  const workers = async (count, ...flags) => [
    await startWorker(w, flags),
    ...(await Promise.all(Array.from({ length: count - 1 }, () => startWorker(w, flags)))),
  ];
  const workflows = async (type) => {
    const found = [];
    for await (const one of server.client.workflow.list({
      query: `TaskQueue = "${queue}" AND WorkflowType = "${type}"`,
    }))
      found.push(one);
    return found;
  };
  const until = (runId, expected) =>
    eventually(async () => expect(await w.json(["workflow", "status", runId])).toMatchObject(expected), 120_000);
  return { ...w, agents, workers, workflows, until };
}
