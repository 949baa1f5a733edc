// What the daemon adds to a job, and what it costs while it waits.
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { onDocker } from "./docker.mjs";
import { compare, FAN_OUT, megabytes, place, ratioRow, row } from "./rig.mjs";

const IDLE_SECONDS = 30;
const TICKS_PER_SECOND = 100;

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
    const ticks = () => {
      const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
      return Number(fields[11]) + Number(fields[12]);
    };
    await sleep(15_000);
    const before = ticks();
    await sleep(IDLE_SECONDS * 1000);
    const percent = (100 * (ticks() - before)) / TICKS_PER_SECOND / IDLE_SECONDS;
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
