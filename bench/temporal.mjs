// How runs on Temporal grow: with their length, and with the number of workers.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { hasServers, startTemporal } from "../test/rigs/servers.mjs";
import { CLI, FAN_OUT, place, row, STAND_IN } from "./rig.mjs";

const CALLS = 5000;
// Temporal ends a workflow at these.
const MOST_EVENTS = 51_200;
const MOST_MEGABYTES = 50;

async function startWorker(p, ...flags) {
  const child = p.start([CLI, "worker", ...flags]);
  let log = "";
  await new Promise((resolve, reject) => {
    child.once("exit", () => reject(new Error(`the worker ended:\n${log}`)));
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        log = (log + chunk).slice(-4000);
        if (log.includes("worker started")) resolve();
      });
    }
  });
  return child;
}

/** Processor time, with that of the children that it has waited for. */
function cpuMs(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return 10 * fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks), 0);
}

export default async function temporal() {
  if (!hasServers) return console.log("not measured: Temporal's server is not installed (see .ci/run)");
  const server = await startTemporal({ inMemory: true });
  const sleeper = { driver: { local: {} }, env: { CODEX_BIN: STAND_IN, STAND_IN_SLEEP: "4" } };
  const files = {
    "flow.js": FAN_OUT,
    "agent-compose.yml": JSON.stringify({ agents: { sleeper } }),
    "profiles.mjs": 'export default { instant: async () => ({ text: "ok" }) };',
  };
  const p = place(files, { TEMPORAL_ADDRESS: server.address });
  const run = (agent, calls) => {
    const flags = ["--agent", agent, "--args", JSON.stringify({ calls }), "--max-agent-calls", `${calls}`];
    return p.cli("workflow", "run", "flow.js", "--executor", "temporal", ...flags);
  };
  const workers = [];
  const stopWorkers = () => Promise.all(workers.splice(0).map((child) => child.kill() && once(child, "exit")));
  try {
    workers.push(await startWorker(p, "--concurrency", "64", "--profiles", "profiles.mjs"));
    const pids = { server: server.pid(), worker: workers[0].pid, caller: process.pid };
    const before = Object.values(pids).map(cpuMs);
    const { ms } = await run("instant", CALLS);
    const cpu = Object.entries(pids).map(([name, pid], at) => [name, (cpuMs(pid) - before[at]) / CALLS]);
    const all = [];
    for await (const one of server.client.workflow.list({ pageSize: 1000 })) all.push(one);
    const most = (field) => Math.max(...all.map((one) => one[field] ?? 0));
    const each = (field) => all.reduce((sum, one) => sum + (one[field] ?? 0), 0) / CALLS;
    const parts = all.filter(({ type }) => type === "agentComposeRun").length;
    row("5,000 calls, longest history", most("historyLength"), " events", {
      goal: MOST_EVENTS,
      detail: `the run's workflow had ${parts} parts`,
    });
    row("5,000 calls, largest history", most("historySize") / 1024, " KB", { goal: MOST_MEGABYTES * 1024 });
    row("5,000 calls, rate", (1000 * CALLS) / ms, "/s");
    row("history for each call", each("historyLength"), " events", {
      detail: `${Math.round(each("historySize"))} bytes`,
    });
    for (const [name, value] of cpu) row(`processor time for each call, ${name}`, value, " ms");
    await stopWorkers();

    const throughput = async (count) => {
      while (workers.length < count) workers.push(await startWorker(p, "--concurrency", "2"));
      await run("sleeper", 2 * count); // Each worker starts its sandbox.
      return 36_000 / (await run("sleeper", 36)).ms;
    };
    const [one, three] = [await throughput(1), await throughput(3)];
    const detail = `${three.toFixed(2)} against ${one.toFixed(2)} calls a second`;
    row("calls that sleep, three workers / one", three / one, "x", { goal: 2.5, least: true, detail });
  } finally {
    await stopWorkers();
    await server.remove();
    p.remove();
  }
}
