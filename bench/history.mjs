// What a long history costs a listing, and a long run the daemon.
import { linkSync, mkdirSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { compare, FAN_OUT, place, ratioRow, row } from "./rig.mjs";

const LISTINGS = [
  "logs",
  "scheduler runs",
  "scheduler runs a --status failed",
  "scheduler logs",
  "scheduler ls",
  "ps --all",
  "project ls",
  "workflow runs",
];
const workflow = { file: "flow.js", args: { calls: 1 }, max_agent_calls: 20_000 };
const agents = {
  a: {
    driver: { local: {} },
    provider: "mock",
    scheduler: { workflow, triggers: [{ name: "t", cron: "0 3 29 2 *" }] },
  },
};
const FILES = {
  "flow.js": FAN_OUT,
  "agent-compose.yml": JSON.stringify({ name: "p", retention: { max_jobs: 100_000 }, agents }),
};

/** A home with one real job, and copies of all that it left: its rows, its sandbox's and its run's folder. */
async function withJobs(count) {
  const p = place(FILES);
  await p.cli("up");
  const { id, sandbox_id, runs } = await p.json("scheduler", "trigger", "a", "t");
  await p.cli("daemon", "stop");
  const db = new Sqlite(join(p.home, "state.db"));
  const like = (own) => `substr(printf('%012x', n) || '${own}', 1, 64)`;
  const fresh = { job_id: like(id), sandbox_id: like(sandbox_id), run_id: "'run_' || n", started_at: "started_at - n" };
  const tables = {
    jobs: like(id),
    sandboxes: like(sandbox_id),
    job_logs: "NULL",
    job_output: "NULL",
    job_runs: "",
    job_sandboxes: "",
  };
  for (const [table, ownId] of Object.entries(tables)) {
    const columns = db
      .pragma(`table_info(${table})`)
      .map(({ name }) => (name === "id" ? ownId : (fresh[name] ?? name)));
    db.exec(`WITH RECURSIVE copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < ${count - 1})
      INSERT INTO ${table} SELECT ${columns} FROM copies CROSS JOIN ${table}`);
  }
  db.close();
  const runsDir = join(p.home, "projects/p/a/runs");
  for (let n = 1; n < count; n++) {
    mkdirSync(join(runsDir, `run_${n}`));
    linkSync(join(runsDir, runs[0].run_id, "journal.jsonl"), join(runsDir, `run_${n}`, "journal.jsonl"));
  }
  return p;
}

function healthMs({ home }) {
  const began = performance.now();
  return new Promise((resolve, reject) => {
    const onReply = (reply) => reply.resume().once("end", () => resolve(performance.now() - began));
    request({ socketPath: join(home, "daemon.sock"), path: "/healthz" }, onReply)
      .on("error", reject)
      .end();
  });
}

async function whileFollowing(p) {
  const times = [];
  let isOver = false;
  const following = p.json("scheduler", "invoke", "a", "--payload", '{"calls": 20000}').finally(() => {
    isOver = true;
  });
  for (; !isOver; await sleep(10)) times.push(await healthMs(p));
  await following;
  row("slowest /healthz, following 20,000 calls", Math.max(...times), " ms", {
    goal: 100,
    detail: `of ${times.length}`,
  });
}

export default async function history() {
  const [few, many] = [await withJobs(200), await withJobs(20_000)];
  try {
    for (const listing of LISTINGS) {
      const list = (p) => () => p.cli(...listing.split(" "));
      ratioRow(`${listing}, 20,000 jobs / 200`, await compare(3, list(many), list(few)), 2);
    }
    await whileFollowing(few);
  } finally {
    for (const p of [few, many]) {
      await p.cli("daemon", "stop");
      p.remove();
    }
  }
}
