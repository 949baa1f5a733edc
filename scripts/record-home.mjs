// Records a home of this version in test/fixtures/homes/<name>, which every later version must open and resume.
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build, root } from "./setup.mjs";

const target = join(root, "test/fixtures/homes", process.argv[2] ?? "");
if (existsSync(target)) throw new Error("name a new folder: a home that is recorded never changes");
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
const env = { PATH: "/usr/local/bin:/usr/bin:/bin", HOME: base, AGENT_COMPOSE_HOME: home };
const run = (program, ...args) => execFileSync(program, args, { cwd: dir, env });
const cli = (...args) => run(process.execPath, join(root, "dist/cli.js"), ...args);
function startWith(files) {
  rmSync(base, { recursive: true, force: true, maxRetries: 5 });
  mkdirSync(dir, { recursive: true });
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
}

try {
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

  // As an archive, since git stores no repository inside another.
  startWith(WITH_CODE);
  writeFileSync(join(base, ".gitconfig"), "[user]\nname = recorder\nemail = recorder@example.invalid\n");
  run("sh", "-ec", "git init -q --template= -b main; git add -A; git commit -qm first");
  cli("up");
  cli("workflow", "run", "change.js", "--agent", "changer", "--run-id", "in-a-sandbox");
  cli("workflow", "run", "change.js", "--allow-shell", "--run-id", "on-the-host");
  cli("daemon", "stop");
  const kept = ["state.db", "projects", "workflows", "sources", "sandboxes"].map((name) => `home/${name}`);
  run("tar", "-czf", join(target, "code.tar.gz"), "-C", base, "project", ...kept);
} finally {
  rmSync(base, { recursive: true, force: true, maxRetries: 5 });
}
