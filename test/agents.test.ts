import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { deployed } from "./rigs/scheduled.js";
import { eventually, isAlive, world } from "./rigs/world.js";

const sandboxes = async (w) => (await w.json(["ps", "-a"])).sandboxes;

test("run streams a command, passes its exit code on, and keeps a record that logs and inspect find", async () => {
  const w = await deployed({ a: { env: { WHO: "世界" }, model: "m1" }, off: { enabled: false } });
  const done = await w.cli(["run", "a", "--command", 'echo one; printf "$WHO"; echo bad >&2; exit 7'], {
    stripFinalNewline: false,
  });
  expect(done).toMatchObject({ exitCode: 7, stdout: "one\n世界\n", stderr: "bad\n" });
  const run = await w.json(["run", "a", "--command", "seq 5; exit 200"]);
  expect(run).toMatchObject({ status: "failed", exit_code: 200, source: "manual", output: "1\n2\n3\n4\n5\n" });
  expect(await w.json(["inspect", run.short_id])).toEqual(run);
  expect(await w.json(["inspect", "sandbox", run.sandbox_short_id])).toMatchObject({ vm_status: "stopped" });
  expect(await w.json(["inspect", "agent", "a"])).toMatchObject({
    latest_run: { id: run.id },
    agent: { resolved_model: "m1" },
  });

  const lines = (await w.ok(["logs", "--run", run.short_id, "-n", "2"])).stdout.split("\n");
  const prefix = `a-run-${run.short_id} | `;
  const rule = (sign) => sign.repeat(80 - prefix.length);
  const said = [rule(">"), "seq 5; exit 200", rule("<"), "4", "5", "[failed] the command exited with code 200"];
  expect(lines).toEqual(said.map((line) => prefix + line));
  expect((await w.json(["logs", "a"])).runs.map(({ content }) => content)).toEqual([
    expect.stringContaining("世界"),
    run.output,
  ]);
  expect((await w.ok(["ls"])).stdout).toMatch(
    /^AGENT +PROVIDER +MODEL +MODEL SOURCE .*\na +codex +m1 +project +- +local +false/,
  );
  const [project] = (await w.json(["project", "ls"])).projects;
  expect(project).toMatchObject({ name: "p", agent_count: 2, latest_run_id: run.id });
  expect((await w.json(["inspect", "project", project.short_id])).agents).toHaveLength(2);
  expect(await w.cli(["run", "off", "--command", "true"])).toMatchObject({
    exitCode: 2,
    stderr: "error: the agent off is disabled",
  });
});

test("a sandbox is kept running, entered, stopped, resumed and removed", async () => {
  const w = await deployed({ a: {} });
  const { sandbox_short_id: id, short_id: runId } = await w.json([
    "run",
    "a",
    "--command",
    "mkdir d; echo kept > d/f",
    "--keep-running",
  ]);
  expect((await w.ok(["exec", id, "--cwd", "d", "--", "printf", "%s|", "a b", "$HOME", "--json"])).stdout).toBe(
    "a b|$HOME|--json|",
  );
  expect((await w.ok(["exec", "-i", id, "--", "tr", "a-z", "A-Z"], { input: "piped\n" })).stdout).toBe("PIPED");
  expect((await w.ok(["exec", "-it", id, "--command", "tty; read a; echo got $a"], { input: "x\n" })).stdout).toMatch(
    /\/dev\/pts.*got x/s,
  );
  expect(await w.json(["exec", "--run", runId, "--command", "cat d/f; exit 3"])).toMatchObject({
    exit_code: 3,
    stdout: "kept\n",
  });
  expect((await w.json(["logs"])).runs).toHaveLength(1);
  expect(await sandboxes(w)).toMatchObject([{ status: "running", run_short_id: runId }]);

  expect(await w.cli(["rm", id])).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("--force") });
  expect((await w.ok(["stop", id])).stdout).toBe(`stopped sandbox ${id}`);
  expect((await w.cli(["exec", id, "--", "true"])).stderr).toContain(`agent-compose resume ${id}`);
  await w.ok(["sandbox", "resume", id]);
  expect((await w.ok(["run", "a", "--sandbox", id, "--rm", "--command", "cat d/f"])).stdout).toBe("kept");
  await w.ok(["run", "a", "--rm", "--command", "true"]);
  expect(await sandboxes(w)).toMatchObject([{ sandbox_short_id: id, status: "stopped" }]);

  expect((await w.json(["sandbox", "prune", "--older-than", "1h", "--force"])).matched).toEqual([]);
  expect((await w.ok(["sandbox", "prune"])).stdout).toContain(`would remove sandbox ${id}`);
  expect((await w.ok(["sandbox", "prune", "--force"])).stdout).toBe(`removed sandbox ${id}`);
  expect(readdirSync(join(w.home, "sandboxes"))).toEqual([]);
});

test("run -i takes a command a line in one sandbox, and a failure ends it", async () => {
  const w = await deployed({ a: {} });
  const input = "\ncat f\nexit 5\necho never\n";
  expect(await w.cli(["run", "a", "-i", "--rm", "--command", "echo 1 > f"], { input })).toMatchObject({
    exitCode: 5,
    stdout: "1",
  });
  const idle = w.cli(["run", "a", "-it", "--rm", "--mock", "--prompt", "hi"], { stdio: "pipe" });
  await new Promise((asks) => idle.stderr.on("data", (text) => String(text).includes(":> ") && asks()));
  idle.kill("SIGINT");
  await idle;
  expect(await sandboxes(w)).toEqual([]);
  expect((await w.ok(["run", "a", "-i", "--command"], { input: "echo 2\n/exit\necho never\n" })).stdout).toBe("2");
  expect(await sandboxes(w)).toMatchObject([{ status: "running" }]);
});

test("logs --follow follows a detached run, and a graceful stop lets its command finish", async () => {
  const w = await deployed({ a: {} });
  const script = "trap 'sleep 3.5; echo tidied; exit' TERM; echo pid $$; while :; do sleep 0.05; done";
  const run = await w.json(["run", "a", "-d", "--command", script]);
  const following = w.cli(run.logs_command.split(" ").slice(1));
  const pid = await eventually(async () => /pid (\d+)\n/.exec((await w.json(["logs"])).runs[0].content)[1]);
  await w.ok(["stop", run.sandbox_short_id, "--graceful", "--grace-period", "2m"]);
  expect((await following).stdout).toMatch(/\| pid \d+\n.*\| tidied\n.*\[canceled\] its sandbox/s);
  expect(isAlive(pid)).toBe(false);
});

test("the files that a run made are listed and copied out, and no link is followed", async () => {
  const w = await deployed(
    { a: { workspace: { provider: "file", path: "." } } },
    { "old.txt": "old", ".env": "K=v", "../outside/secret": "s" },
  );
  const script = `mkdir -p out/deep; echo r > out/deep/report.md; : > out/empty; mkfifo out/pipe; ln -s ${w.base}/outside out/link`;
  const { short_id: id, sandbox_short_id } = await w.json(["run", "a", "--command", script]);
  const listed = async (reference) => (await w.json(["files", reference])).files.map(({ path }) => path);
  expect(await listed(id)).toEqual(["out/deep/report.md", "out/empty"]);
  expect(await listed(sandbox_short_id)).toEqual(["agent-compose.yml", "old.txt", "out/deep/report.md", "out/empty"]);

  await w.ok(["down"]);
  expect((await w.ok(["cp", id, "made"])).stderr).toMatch(/out\/link is left out.*\n.*out\/pipe is left out/);
  expect(readdirSync(join(w.dir, "made"), { recursive: true }).sort()).toEqual([
    "out",
    "out/deep",
    "out/deep/report.md",
    "out/empty",
  ]);
  await w.ok(["cp", `${id}:/workspace/out/deep/report.md`, "."]);
  expect(readFileSync(join(w.dir, "report.md"), "utf8")).toBe("r\n");
  for (const path of ["out/link/secret", "out/pipe", "../data", "absent"])
    expect((await w.cli(["cp", `${id}:${path}`, "got"])).exitCode).toBe(2);
  expect(readdirSync(w.dir)).not.toContain("got");
});

test.each([
  ["stats", 4, '"stats" is not supported'],
  ["volume prune --force", 4, '"volume" is not supported'],
  ["cache ls", 4, '"cache" is not supported'],
  ["auth login --token t", 4, '"auth" is not supported'],
  ["inspect volume v", 4, '"inspect volume" is not supported'],
  ["ps --timeout 5s", 4, "--timeout is not supported"],
  ["run a --prompt x --jupyter", 4, "--jupyter is not supported"],
  ["run a --prompt x --command y", 2, "one of --prompt and --command"],
  ["run a --prompt", 2, "--prompt needs some text"],
  ["run a -t --prompt x", 2, "-t needs -i"],
  ["exec 0123456789ab", 2, "one of"],
  ["stop 0123456789ab --graceful --grace-period 6m", 2, "5m at most"],
  ["ps -p p --host 7410", 2, "--host must be a URL"],
])("%s is refused", async (line, exitCode, why) => {
  expect(await world().cli(line.split(" "))).toMatchObject({
    exitCode,
    stdout: "",
    stderr: expect.stringContaining(why),
  });
});
