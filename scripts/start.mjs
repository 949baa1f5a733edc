// `npm start`: the incident investigation through the daemon, on the mock provider, in a home of its own.
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { build, install, root } from "./setup.mjs";

if (!process.argv.includes("--built")) {
  install();
  build();
}

const home = mkdtempSync(join(tmpdir(), "agent-compose-demo-"));
// A tag of its own, so that an image with no provider program never stands in for the real one.
const image = { DEFAULT_IMAGE: "agent-compose-guest:mock", AGENT_COMPOSE_PROVIDERS: "none" };
const env = { ...process.env, ...image, AGENT_COMPOSE_HOME: home };

function compose(args, stdout = "inherit") {
  const options = { cwd: root, env, encoding: "utf8", stdio: ["ignore", stdout, "inherit"] };
  return spawnSync(process.execPath, ["dist/cli.js", ...args], options);
}

function show(...args) {
  console.log(`\n$ agent-compose ${args.map((arg) => (arg.startsWith("{") ? `'${arg}'` : arg)).join(" ")}`);
  if (compose(args).status !== 0) throw new Error(`agent-compose ${args[0]} failed`);
}

const latestRun = () => JSON.parse(compose(["scheduler", "runs", "--json"], "pipe").stdout).runs[0].runs[0];
const invoke = (payload) =>
  show("scheduler", "invoke", "incident_workflow", "--mock", "--payload", JSON.stringify(payload));

const { default: Docker } = await import("dockerode");
const hasEngine = await new Docker({ timeout: 5000 }).ping().then(
  () => true,
  () => false,
);
console.log("This runs on the mock provider: no model is called, and no key is needed.");
if (!hasEngine) console.log("No Docker engine answers, so it uses --driver local, which isolates nothing.");

process.on("SIGINT", () => {}); // The command in hand takes Ctrl-C, and the clean-up below still runs.
try {
  show("up", ...(hasEngine ? [] : ["--driver", "local"]));
  try {
    const payload = { incident: "Checkout latency tripled after the 14:00 deploy.", secondWave: "auto" };
    invoke(payload);
    invoke({ ...payload, resumeRunId: latestRun().run_id });
    const { cached_count, agent_count } = latestRun();
    if (cached_count !== agent_count) throw new Error(`the resume reused only ${cached_count} of ${agent_count} calls`);
    console.log(`\nThe resume reused all ${agent_count} calls.`);
  } finally {
    show("down");
  }
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
} finally {
  compose(["daemon", "stop"], "ignore");
  rmSync(home, { recursive: true, force: true });
}
