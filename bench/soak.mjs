// 1,000 jobs over 20 projects, while the daemon, sandboxes and engines are killed. SOAK_SEED picks the kills.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { onDocker } from "./docker.mjs";
import { META, megabytes, row } from "./rig.mjs";
import { ANSWER, FIX, startOutside } from "./soak-outside.mjs";

const PROJECTS = Array.from({ length: 20 }, (_, index) => `soak-${index}`);
const JOBS = 1000;
const PERIOD_MS = 20_000;
/** Each period gives a project three jobs: a slot of `sender`, its event, and a slot of `worker`. */
const DURATION_MS = Math.ceil(JOBS / PROJECTS.length / 3 + 1) * PERIOD_MS;
const FLOW = `${META}return [await agent("first"), await parallel([() => agent("left"), () => agent("right")])];`;

/** These also publish a change each period, with a person's approval. */
const FIXERS = PROJECTS.slice(0, 2);

function composeFile(name, agent, isArmed, outside) {
  const env = {
    ...agent.env,
    STAND_IN_LOG: "/stand-in/launches",
    STAND_IN_REPLIES: "/stand-in/replies",
    STAND_IN_SLEEP: "0.5",
  };
  const usual = { sandbox_policy: "sticky", concurrency_policy: "queue", catch_up: "all" };
  const triggers = [{ event: "workflow.soak" }, ...(isArmed ? [{ interval: `${PERIOD_MS}ms` }] : [])];
  const sends = `scheduler.interval("send", () => scheduler.event.publish("workflow.soak", {}).eventId, ${PERIOD_MS});`;
  const agents = {
    worker: { ...agent, env, scheduler: { ...usual, workflow: "flow.js", triggers } },
    sender: { ...agent, scheduler: { ...usual, script: `function main() {}\n${isArmed ? sends : ""}` } },
  };
  const scheduler = { ...usual, sandbox_policy: "new", workflow: "fix.js", triggers: triggers.slice(1) };
  if (FIXERS.includes(name)) agents.fixer = { ...agent, ...outside.fixer, scheduler };
  const issues = { label: "agent", poll: "2s" };
  if (name === PROJECTS.at(-1))
    agents.helper = {
      ...agent,
      ...outside.conversation.keys,
      scheduler: { workflow: "answer.js", triggers: [{ issues }] },
    };
  return JSON.stringify({ name, agents, ...outside.keys });
}

/** Each gives whether it found something to kill. */
const KILLS = {
  async daemon(p) {
    process.kill((await p.json("status")).pid, "SIGKILL");
    await sleep(1000);
    return p.cli("project", "ls");
  },
  async sandbox(p, turn) {
    const [busy] = await engines(p, turn);
    return busy?.container.kill().catch(() => false);
  },
  async worktree(p, turn) {
    const [busy] = await engines(p, turn, "worktree.js");
    return busy?.container.kill().catch(() => false);
  },
  async engine(p, turn) {
    const [busy] = await engines(p, turn);
    try {
      return busy && process.kill(busy.pid, "SIGKILL");
    } catch {
      return false; // It ended first.
    }
  },
};

/** The engines that run in this soak's own containers, from the `turn`th container on. */
async function engines({ containers, docker }, turn, program = "engine.js") {
  const all = (await containers()).filter(({ State }) => State === "running");
  for (let step = 0; step < all.length; step++) {
    const container = docker.getContainer(all[(turn + step) % all.length].Id);
    const { Processes } = await container.top().catch(() => ({}));
    const found = Processes?.find((fields) => fields.at(-1).endsWith(program));
    if (found) return [{ container, pid: Number(found[1]) }];
  }
  return [];
}

/** Every slot follows the one before by one period, and every event that was sent made one job. */
function checkAccounts(jobs) {
  for (const agent of ["worker", "sender"]) {
    const own = jobs.filter((job) => job.agent_name === agent && job.slot);
    const slots = own.map(({ slot }) => Date.parse(slot)).sort();
    assert(slots.length > 1, "a trigger hardly fired");
    assert.deepEqual(
      slots,
      slots.map((_, index) => slots[0] + index * PERIOD_MS),
      "a slot is missing or repeated",
    );
  }
  const sent = jobs
    .filter((job) => job.agent_name === "sender" && job.result_json)
    .map((job) => JSON.parse(job.result_json));
  const received = jobs.flatMap((job) => job.event_id ?? []);
  assert.deepEqual(received.sort(), sent.sort(), "an event is missing or repeated");
}

/** No launch comes after a journal has the call's result. It returns how many launches there were. */
function checkLaunches(p, jobs) {
  const endedAt = new Map();
  for (const job of jobs.filter(({ agent_name }) => agent_name === "worker")) {
    for (const { run_id } of job.runs) {
      const journal = join(p.home, "projects", job.project_name, "worker/runs", run_id, "journal.jsonl");
      const events = readFileSync(journal, "utf8").split("\n").slice(0, -1).map(JSON.parse);
      for (const { index, at } of events.filter(({ result, type }) => type === "call_ended" && result.value)) {
        const { description } = events.find((event) => event.type === "call_asked" && event.index === index);
        const call = `${job.id} ${description.promptPreview}`;
        assert(!endedAt.has(call), `${call} finished twice`);
        endedAt.set(call, at);
      }
    }
  }
  const starts = readFileSync(join(p.mounted, "launches"), "utf8").split("\n").slice(0, -1);
  // A program whose engine was killed while starting it gets no prompt, and so belongs to no call.
  const launches = starts.filter((line) => !line.endsWith(" "));
  for (const line of launches) {
    const [at, ...call] = line.split(" ");
    assert(Number(at) <= endedAt.get(call.join(" ")), `${line} came after its result, or never got one`);
  }
  return { launches: launches.length, unprompted: starts.length - launches.length, calls: endedAt.size };
}

async function soakOn(p, outside) {
  const deploy = async (isArmed) => {
    for (const name of PROJECTS) {
      p.write(`${name}.yml`, composeFile(name, p.agent, isArmed, outside));
      await p.cli("up", "-f", `${name}.yml`);
    }
  };
  const jobsOf = async (name) => (await p.json("scheduler", "runs", "-p", name, "--limit", "1000")).runs;
  const size = async () => {
    const { pid } = await p.json("status");
    return { pid, memory: megabytes(pid, "VmRSS"), descriptors: readdirSync(`/proc/${pid}/fd`).length };
  };
  const seed = Number(process.env.SOAK_SEED ?? 1);
  const blow = fc.tuple(fc.integer({ min: 500, max: 6000 }), fc.constantFrom(...Object.keys(KILLS)), fc.nat(100));
  const killed = { daemon: 0, sandbox: 0, worktree: 0, engine: 0 };
  const [early, late] = [[], []];

  await deploy(true);
  const began = Date.now();
  for (const [waitMs, victim, turn] of fc.sample(fc.noBias(blow), { seed, numRuns: 1000 })) {
    await sleep(waitMs);
    const share = (Date.now() - began) / DURATION_MS;
    if (share > 1) break;
    if (turn % 2 === 0) outside.conversation.ask();
    // One daemon lives through the second half, so that a leak would show.
    if (share > 0.55) (share < 0.78 ? early : late).push(await size());
    if ((victim !== "daemon" || share < 0.5) && (await KILLS[victim](p, turn))) killed[victim]++;
  }
  await deploy(false);
  await outside.conversation.settle();

  const all = [];
  for (const name of PROJECTS) {
    let jobs = await jobsOf(name);
    for (; jobs.some((job) => !job.completed_at); jobs = await jobsOf(name)) await sleep(500);
    // A slot that still waits when its trigger is taken away is canceled, and says so.
    const failed = jobs.find(({ status, error }) => status !== "succeeded" && !error?.includes("trigger was removed"));
    assert(!failed, `a job of ${name} is ${failed?.status}: ${failed?.error}`);
    checkAccounts(jobs);
    all.push(...jobs);
  }
  const { launches, unprompted, calls } = checkLaunches(p, all);
  assert(unprompted <= killed.engine + killed.sandbox, "a program got no prompt, though its engine lived");
  assert.deepEqual(await engines(p, 0), [], "an engine is left");
  assert.deepEqual(await engines(p, 0, "worktree.js"), [], "a worktree's container is left");
  for (const name of PROJECTS) await p.cli("down", "-p", name);
  assert.deepEqual(await p.containers(), [], "a container is left");
  const filters = { label: [`agent-compose.home=${p.home}`] };
  assert.deepEqual(await p.docker.listImages({ filters }), [], "an image is left");
  assert.equal(late.at(-1).pid, early[0].pid, "the daemon died by itself");

  const kills = Object.entries(killed).map(([victim, count]) => `${victim} ${count}`);
  const succeeded = all.filter(({ status }) => status === "succeeded").length;
  row("jobs that succeeded; no slot or event is lost", succeeded, "", {
    goal: JOBS,
    least: true,
    detail: `seed ${seed}`,
  });
  row("kills", killed.daemon + killed.sandbox + killed.worktree + killed.engine, "", { detail: kills.join(", ") });
  row("launches, none after its call had finished", launches, "", { detail: `for ${calls} calls` });
  row("programs whose engine died before their prompt", unprompted, "");
  await outside.check(all.filter(({ status }) => status === "succeeded"));
  for (const name of ["memory", "descriptors"]) {
    // The least of each stretch, since jobs under way hold both.
    const [before, after] = [early, late].map((sizes) => Math.min(...sizes.map((one) => one[name])));
    const detail = `${Math.round(after)} against ${Math.round(before)}`;
    row(`daemon's ${name}, last quarter / the one before`, after / before, "x", { goal: 1.1, detail });
  }
}

export default function soak() {
  return onDocker({ "flow.js": FLOW, "fix.js": FIX, "answer.js": ANSWER }, async (p) => {
    const outside = await startOutside(p);
    await soakOn(p, outside).finally(outside.close);
  });
}
