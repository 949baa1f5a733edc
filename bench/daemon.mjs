// What the daemon adds to a job, and what it costs while it waits.
import { setTimeout as sleep } from "node:timers/promises";
import { onDocker } from "./docker.mjs";
import { compare, coreShareOf, FAN_OUT, megabytes, place, ratioRow, row } from "./rig.mjs";

async function invoke(p) {
  const scheduler = { sandbox_policy: "sticky", workflow: { file: "flow.js", args: { calls: 1 } } };
  p.write("agent-compose.yml", JSON.stringify({ agents: { warm: { ...p.agent, scheduler } } }));
  await p.cli("up");
  const job = () => p.cli("scheduler", "invoke", "warm");
  await job();
  const [{ Id }] = await p.containers();
  const exec = () => p.run(["exec", Id, "node", "-e", "0"], { program: "docker" });
  ratioRow("scheduler invoke, 1 call / docker exec node -e 0", await compare(21, job, exec), 3);
}

async function idle() {
  const triggers = Array.from({ length: 50 }, (_, minute) => ({ cron: `${minute} 3 29 2 *` }));
  const agent = { driver: { local: {} }, scheduler: { workflow: "flow.js", triggers } };
  const agents = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`agent-${index}`, agent]));
  const p = place({ "flow.js": FAN_OUT, "agent-compose.yml": JSON.stringify({ agents }) });
  try {
    await p.cli("up");
    const { pid } = await p.json("status");
    await sleep(15_000);
    const percent = await coreShareOf(pid, 30);
    row("idle daemon with 1,000 triggers, memory", megabytes(pid, "VmRSS"), " MB", { goal: 100 });
    row("idle daemon with 1,000 triggers, share of a core", percent, "%", { goal: 1 });
  } finally {
    await p.cli("daemon", "stop");
    p.remove();
  }
}

export default async function daemon() {
  await onDocker({ "flow.js": FAN_OUT }, invoke);
  await idle();
}
