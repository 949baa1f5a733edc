import { chownSync, cpSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { dockerTest, dockerWorld } from "./rigs/docker.js";
import { incidentModel, modelServer } from "./rigs/model-server.js";
import { eventually, processesMentioning, ROOT } from "./rigs/world.js";

const INCIDENT = `It's "down": $(touch /workspace/pwned) \`id\` \\n\n第二行：结账服务超时 🔥`;

async function sample(folder) {
  const model = await modelServer(incidentModel);
  const key = `sk-made-up-${crypto.randomUUID()}`;
  const w = dockerWorld({ ".env": `OPENAI_API_KEY=${key}\nOPENAI_BASE_URL=${model.url}\nLLM_MODEL=scripted\n` });
  cpSync(join(ROOT, "samples/dynamic-workflow"), join(w.dir, folder ? "" : "samples/dynamic-workflow"), {
    recursive: true,
  });
  cpSync(join(ROOT, folder, "agent-compose.yml"), join(w.dir, "agent-compose.yml"));
  const invoke = (more = {}) => [
    "scheduler",
    "invoke",
    "incident_workflow",
    "--payload",
    JSON.stringify({ incident: INCIDENT, secondWave: "auto", ...more }),
  ];
  return { ...w, model, key, invoke };
}

const reportOf = ({ result_json }) => JSON.parse(result_json).report ?? JSON.parse(result_json).result.report;

dockerTest.each(["samples/dynamic-workflow", ""])("the main job runs with the real codex, in /%s", async (folder) => {
  const w = await sample(folder);
  expect(await w.ok(["config", "--quiet"])).toMatchObject({ stdout: "", stderr: "" });
  await w.ok(["up"]);

  const first = await w.json(w.invoke());
  expect(first).toMatchObject({
    status: "succeeded",
    runs: [{ status: "completed", agent_count: 8, cached_count: 0, failed_count: 0 }],
  });
  expect(w.model.requests).toHaveLength(8);
  for (const { headers, prompt, body } of w.model.requests) {
    expect(headers.authorization).toBe(`Bearer ${w.key}`);
    expect(prompt).toContain(`Incident:\n${INCIDENT}`);
    expect(JSON.stringify(body)).toContain("You investigate production incidents");
  }

  const resume = w.invoke({ resumeRunId: first.runs[0].run_id });
  const second = await w.ok(resume);
  expect(second.stdout).toContain("Calls: 8 (8 reused)");
  expect(second.stdout).toContain(reportOf(first));
  expect(second.stderr).toMatch(/^Run run_.*\nPhase: Plan\n {2}reused {2}planner/m);
  const logs = await w.ok(["scheduler", "logs", "--scheduler", "incident_workflow"]);
  expect(logs.stdout).toContain(`${first.runs[0].run_id}: 8 agent calls, 0 reused, 0 failed`);

  // The key is searched for from the host, since naming it inside the container would put it there.
  const [{ Id }] = await w.containers();
  const info = await w.docker.getContainer(Id).inspect();
  expect(JSON.stringify(info) + logs.stdout).not.toContain(w.key);
  const { Processes } = await w.docker.getContainer(Id).top();
  const places = [
    info.GraphDriver.Data.UpperDir,
    ...info.Mounts.map(({ Source }) => Source),
    ...Processes.map(([, pid]) => `/proc/${pid}/environ`),
    join(w.home, "daemon.log"),
  ];
  const search = (text) => w.exec("grep", ["-rlsF", "-D", "skip", text, ...places]);
  expect((await search("agent-compose")).stdout).toMatch(/environ/);
  expect((await search(reportOf(first))).stdout).toContain("journal.jsonl");
  expect((await search(w.key)).stdout).toBe("");

  await w.ok(["down"]);
  expect(await w.containers()).toEqual([]);
  expect(processesMentioning(info.Config.Labels["agent-compose.sandbox"])).toEqual([]);

  expect((await w.json(["up"])).changes.length).toBeGreaterThan(0);
  const third = await w.json(resume);
  expect(third.runs).toMatchObject([{ agent_count: 8, cached_count: 8 }]);
  expect(reportOf(third)).toBe(reportOf(first));
  expect(w.model.requests).toHaveLength(8);
});

dockerTest("a cron trigger runs the workflow with nobody attached, and invoke resumes that run", async () => {
  const w = await sample("");

  await w.ok(["up"]);
  const soon = new Date(Date.now() + 5000);
  w.write({
    "agent-compose.yml": `
name: incident-investigation
agents:
  incident_workflow:
    scheduler:
      workflow: {file: samples/dynamic-workflow/workflows/incident-investigation.js, args: {incident: nightly}, concurrency: 4}
      triggers:
        - {cron: "${soon.getUTCSeconds()} * * * * *", timezone: UTC}
      concurrency_policy: parallel
`,
  });
  await w.ok(["up"]);
  const job = await eventually(async () => {
    const oldest = (await w.json(["scheduler", "runs"])).runs.at(-1);
    expect(oldest.status).toBe("succeeded");
    return oldest;
  }, 180_000);
  expect(job).toMatchObject({ trigger_kind: "cron", runs: [{ agent_count: 8, cached_count: 0 }] });

  const payload = JSON.stringify({ resumeRunId: job.runs[0].run_id });
  const resumed = await w.json(["scheduler", "invoke", "incident_workflow", "--payload", payload]);
  expect(resumed.runs).toMatchObject([{ agent_count: 8, cached_count: 8 }]);
});

dockerTest("Ctrl-C stops the job and its agents", async () => {
  const w = await sample("");
  const silent = await modelServer(() => new Promise(() => {}));
  await w.ok(["up"], { env: { OPENAI_BASE_URL: silent.url } });
  const invoke = w.cli(w.invoke());
  await eventually(() => expect(silent.requests).toHaveLength(1));
  const container = w.docker.getContainer((await w.containers())[0].Id);
  expect(JSON.stringify(await container.top())).toContain("codex");

  invoke.kill("SIGINT");
  const { exitCode, stderr } = await invoke;
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/Run: run_\S+ aborted/);
  expect(stderr).toContain("was canceled");
  expect(JSON.stringify(await container.top())).not.toContain("codex");
});

dockerTest("a daemon that is an ordinary user can read and delete all that root wrote in the container", async () => {
  const w = dockerWorld({
    "agent-compose.yml": `
name: ordinary
agents:
  a:
    scheduler:
      sandbox_policy: sticky
      script: |
        function main() {
          const flow = 'export const meta = {name: "n", description: "d"}; return agent("hi")';
          const run = "import('agent-compose').then((sdk) => sdk.workflow(process.env.FLOW))";
          return scheduler.shell('mkdir -m 700 private && echo x > private/file && node -e "$RUN"', { env: { FLOW: flow, RUN: run } }).exitCode;
        }
`,
  });
  const user = { uid: 4242, gid: 4242 };
  for (const path of [w.base, w.env.HOME]) chownSync(path, user.uid, user.gid);
  await w.ok(["up"], user);
  const job = await w.json(["scheduler", "invoke", "a", "--mock"], user);
  expect(job).toMatchObject({ result_json: "0", runs: [{ status: "completed", agent_count: 1 }] });
  await w.ok(["down"], user);
  await w.ok(["daemon", "stop"], user);

  const written = readdirSync(w.home, { recursive: true }).find((name) => name.endsWith("private/file"));
  expect(statSync(join(w.home, written)).uid).toBe(user.uid);
  expect(await w.exec("rm", ["-r", w.home], user)).toMatchObject({ exitCode: 0 });
});
