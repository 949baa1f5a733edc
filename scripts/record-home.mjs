// Records a home of this version in test/fixtures/homes/<name>, which every later version must open and resume.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build, root } from "./setup.mjs";

if (!process.argv[2]) throw new Error("name the version to record");
const target = join(root, "test/fixtures/homes", process.argv[2]);
build();

const base = "/tmp/agent-compose-recorded";
const [dir, home] = [join(base, "project"), join(base, "home")];
const FILES = {
  "flow.js": `export const meta = { name: "recorded", description: "Leaves a journal with many kinds of event" };
phase("Ask");
const schema = { type: "object", properties: { count: { type: "integer" } }, required: ["count"] };
const replies = await parallel([() => agent("first"), () => agent("second", { key: "named", schema })]);
const big = await shell("seq 5000", { inputs: [] });
await parallel([() => { throw new Error("a failed branch"); }]);
log("结束");
return { args, replies, length: big.stdout.length };
`,
  "agent-compose.yml": `name: recorded
agents:
  flow:
    provider: mock
    driver: {local: {}}
    scheduler:
      sandbox_policy: sticky
      workflow: flow.js
      allow_failures: 1
      triggers: [{name: rare, cron: "0 3 29 2 *", timezone: UTC}]
  counter:
    driver: {local: {}}
    scheduler:
      script: |
        function main() {
          const count = (scheduler.state.get("count") ?? 0) + 1;
          scheduler.state.set("count", count);
          scheduler.event.publish("workflow.counted", { count });
          scheduler.log("counted " + count);
          return count;
        }
`,
};
const WITH_CODE = {
  "a.txt": "first\n",
  "change.js": `export const meta = { name: "change", description: "Leaves snapshots, a change and state" };
const count = ((await state.get("count")) ?? 0) + 1;
await state.set("count", count);
const tree = await worktree();
await tree.shell("echo changed > a.txt");
await shell("echo edited > b.txt");
return { count, diff: (await tree.change()).diff };
`,
  "agent-compose.yml": `name: coded
agents:
  changer:
    driver: {local: {}}
    workspace: {provider: git, url: .}
    scheduler: {workflow: change.js}
`,
};
const ASK = `export const meta = { name: "ask", description: "Waits for a person between two calls" };
const plan = await agent("plan");
await shell("echo planned >> plan.txt");
const isApproved = await approve("Go on?");
return { plan, isApproved, file: (await shell("cat plan.txt")).stdout };
`;
const UNFINISHED = {
  "edited.txt": "old\n",
  "kept.txt": "as committed\n",
  "ask.js": ASK,
  "edit.js": `export const meta = { name: "edit", description: "Runs a command" };
return (await shell(args.command)).stdout;
`,
  "cached.js": `export const meta = { name: "cached", description: "Takes its answer from the cache" };
return agent("read", { provider: "mock", cache: "5000w", inputs: ["kept.txt"] });
`,
  "agent-compose.yml": `name: unfinished
agents:
${[
  ["waiter", "{workflow: ask.js}"],
  ["aside", "{workflow: ask.js}\n    sandbox: {idle_timeout: 1s}"],
  ["sticky", "{workflow: edit.js, sandbox_policy: sticky}"],
  ["cacher", "{workflow: cached.js}"],
  ["reviewer", "{workflow: bug-sweep}"],
]
  .map(
    ([name, scheduler]) => `  ${name}:
    provider: mock
    driver: {local: {}}
    workspace: {provider: git, url: .}
    scheduler: ${scheduler}
`,
  )
  .join("")}`,
};
const env = { PATH: "/usr/local/bin:/usr/bin:/bin", HOME: base, AGENT_COMPOSE_HOME: home };
const run = (program, ...args) => execFileSync(program, args, { cwd: dir, env });
const cli = (...args) => run(process.execPath, join(root, "dist/cli.js"), ...args);
function startWith(files) {
  rmSync(base, { recursive: true, force: true, maxRetries: 5 });
  mkdirSync(dir, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
}

const json = (...args) => JSON.parse(cli(...args, "--json"));

function startRepositoryWith(files) {
  startWith(files);
  writeFileSync(join(base, ".gitconfig"), "[user]\nname = recorder\nemail = recorder@example.invalid\n");
  run("sh", "-ec", "git init -q --template= -b main; git add -A; git commit -qm first");
  cli("up");
}

/** As an archive, since git stores no repository inside another. */
function archive(file) {
  const kept = ["state.db", "projects", "workflows", "sources", "sandboxes"].map((name) => `home/${name}`);
  run("tar", "-czf", file, "--warning=no-file-ignored", "-C", base, "project", ...kept);
}

function recordFinished() {
  startWith(FILES);
  cli("up");
  cli("scheduler", "invoke", "flow", "--payload", '{"in": "a sandbox"}');
  cli("scheduler", "invoke", "counter");
  cli(
    "workflow",
    "run",
    "flow.js",
    "--mock",
    "--allow-shell",
    "--allow-failures",
    "1",
    "--run-id",
    "first",
    "--args",
    '"on the host"',
  );
  cli("workflow", "resume", "first", "--run-id", "second");
  cli("sandbox", "stop", ...JSON.parse(cli("ps", "--json")).sandboxes.map(({ sandbox_id }) => sandbox_id));
  cli("daemon", "stop");
  for (const name of ["state.db", "projects", "workflows"])
    cpSync(join(home, name), join(target, "home", name), { recursive: true });
  cpSync(dir, join(target, "project"), { recursive: true });
}

function recordCode(file) {
  startRepositoryWith(WITH_CODE);
  cli("workflow", "run", "change.js", "--agent", "changer", "--run-id", "in-a-sandbox");
  cli("workflow", "run", "change.js", "--allow-shell", "--run-id", "on-the-host");
  cli("daemon", "stop");
  archive(file);
}

async function recordUnfinished(file) {
  startRepositoryWith(UNFINISHED);
  const command = "echo new > edited.txt; echo mine > mine.txt";
  cli("scheduler", "invoke", "sticky", "--payload", JSON.stringify({ command }));
  cli("sandbox", "stop", json("ps").sandboxes[0].sandbox_id);
  cli("scheduler", "invoke", "cacher");
  cli("workflow", "run", "cached.js");
  const reviews = [
    json("scheduler", "invoke", "reviewer").runs[0].run_id,
    json("workflow", "run", "bug-sweep", "--provider", "mock").runId,
  ];
  for (const runId of reviews)
    cli("workflow", "dismiss", runId, json("workflow", "status", runId).result.findings[0].id);
  for (const agent of ["waiter", "aside"]) cli("workflow", "run", "ask.js", "--agent", agent, "--run-id", agent, "-d");
  const waiting = () => json("scheduler", "runs").runs.filter((job) => job.waiting_for === "answer").length;
  while (waiting() < 2 || !String(cli("scheduler", "logs")).includes("is set aside")) await sleep(200);
  await sleep(1000);

  // A machine that is switched off leaves its jobs open, and ends their sandboxes.
  const { pid } = json("status");
  process.kill(pid, "SIGTERM");
  while (existsSync(`/proc/${pid}`)) await sleep(50);
  archive(file);
  cli("down");
  cli("daemon", "stop");
}

const PARTS = { home: recordFinished, "code.tar.gz": recordCode, "unfinished.tar.gz": recordUnfinished };
try {
  mkdirSync(target, { recursive: true });
  // A part that is recorded never changes.
  for (const [name, record] of Object.entries(PARTS))
    if (!existsSync(join(target, name))) await record(join(target, name));
} finally {
  rmSync(base, { recursive: true, force: true, maxRetries: 5 });
}
