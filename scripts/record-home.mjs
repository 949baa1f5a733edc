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
const big = await shell("seq 5000");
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
mkdirSync(dir, { recursive: true });
for (const [name, text] of Object.entries(FILES)) writeFileSync(join(dir, name), text);
const env = { PATH: "/usr/local/bin:/usr/bin:/bin", HOME: base, AGENT_COMPOSE_HOME: home };
const cli = (...args) => execFileSync(process.execPath, [join(root, "dist/cli.js"), ...args], { cwd: dir, env });
try {
  cli("up");
  cli("scheduler", "invoke", "flow", "--payload", '{"in": "a sandbox"}');
  cli("scheduler", "invoke", "counter");
  cli("workflow", "run", "flow.js", "--mock", "--allow-shell", "--run-id", "first", "--args", '"on the host"');
  cli("workflow", "resume", "first", "--run-id", "second");
  cli("sandbox", "stop", ...JSON.parse(cli("ps", "--json")).sandboxes.map(({ sandbox_id }) => sandbox_id));
  cli("daemon", "stop");
  for (const name of ["state.db", "projects", "workflows"])
    cpSync(join(home, name), join(target, "home", name), { recursive: true });
  cpSync(dir, join(target, "project"), { recursive: true });
} finally {
  rmSync(base, { recursive: true, force: true, maxRetries: 5 });
}
