import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hasChromium, openPage, serveUi } from "./rigs/browser.js";
import { held, killEngineOf } from "./rigs/held-run.js";
import { connect } from "./rigs/mcp-client.js";
import { deployed } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { hasTmux, terminal } from "./rigs/terminal.js";
import { eventually, META, world } from "./rigs/world.js";

const each = (...words) => `await pipeline(${JSON.stringify(words)}, (word) => agent(word, { label: word }))`;

test("a run outlives its client, and the next one pauses it, restarts a call, resumes it and reads the report", async () => {
  const w = world({ "flow.js": `${META}return [${each("a", "b")}, await approve("Ship?")];` });
  const agents = standIn(w, held);
  const first = await connect(w, { cwd: w.base });
  const { runId, dashboard } = await first.run({ cwd: w.dir, concurrency: 2, openTui: true });
  expect(dashboard).toMatchObject({ opened: false, command: `agent-compose workflow watch ${runId}` });
  await first.client.close();

  const { call, until, asPerson } = await connect(w);
  await eventually(() => expect(agents.launches()).toHaveLength(2));
  expect((await call("workflow_list")).runs).toMatchObject([{ runId, status: "running", where: w.dir }]);
  expect(await call("workflow_pause", { runId })).toMatchObject({ runId, command: "pause", status: "paused" });
  await call("workflow_restart_agent", { runId, agentId: "a" });
  await until(runId, { status: "paused", calls: "2 (1 queued, 1 running)" });
  const { cursor } = await call("workflow_events", { runId });
  await call("workflow_resume", { runId });
  for (const word of ["a", "b"]) agents.release(word);
  const waiting = await call("workflow_status", { runId, waitSeconds: 50 });
  expect(waiting.agents[0]).toMatchObject({ agentId: "a3", question: { text: "Ship?" } });
  expect(await call("workflow_approve", { runId, answer: "maybe" })).toMatchObject({
    command: `agent-compose workflow approve ${runId} a3 --answer CHOICE`,
    choices: ["yes", "no"],
  });
  await call("workflow_approve", { runId, answer: "no" }); // The model's word answers nothing.
  await asPerson(await call("workflow_approve", { runId, answer: "yes" }));
  const { report } = await until(runId, { status: "completed" });
  expect(JSON.parse(report.text)).toEqual([["re: a", "re: b"], true]);
  expect(agents.take().sort()).toEqual(["a", "a", "b"]);
  expect((await call("workflow_events", { runId, cursor })).events[0].text).toBe("Going on");

  const redo = await call("workflow_restart_agent", { runId, agentId: "a2" });
  expect(redo.resumedFrom).toBe(runId);
  await until(redo.runId, { status: "parked" });
  expect(await call("workflow_agent_detail", { runId: redo.runId, agentId: "a" })).toMatchObject({
    ...{ status: "reused", prompt: "a", result: { text: "re: a" } },
  });
  expect((await call("workflow_stop", { runId: redo.runId })).status).toBe("aborted");
  expect(agents.take()).toEqual(["b"]);
  await expect(call("workflow_agent_detail", { runId, agentId: "a9" })).rejects.toThrow("no call");
  expect(existsSync((await call("workflow_save", { runId, name: "Kept" })).workflowPath)).toBe(true);
  const { workflows } = await call("workflow_list", { what: "workflows" });
  expect(workflows.map(({ name }) => name)).toEqual(expect.arrayContaining(["kept", "bug-sweep"]));
});

test("controls that are sent at the same moment all take effect", async () => {
  const w = world({ "flow.js": `${META}return ${each("a", "b", "c")};` });
  const agents = standIn(w, held);
  const [one, other] = await Promise.all([connect(w), connect(w)]);
  const { runId } = await one.run({ concurrency: 3 });
  await eventually(() => expect(agents.launches()).toHaveLength(3));
  await Promise.all([
    one.call("workflow_pause", { runId }),
    other.call("workflow_stop_agent", { runId, agentId: "a" }),
    one.call("workflow_stop_agent", { runId, agentId: "b" }),
  ]);
  await one.until(runId, { status: "paused", calls: "3 (2 failed, 1 running)" });
  // Each undoes the other, and neither may wait for a state that has passed.
  await Promise.all([one.call("workflow_resume", { runId }), other.call("workflow_pause", { runId })]);
  await one.call("workflow_stop", { runId });
});

test("a workflow that can write needs an approval, which holds until its files change", async () => {
  const writer = (word) => `${META}return agent("${word}", { permissions: "workspace-write" });`;
  const w = world({
    "flow.js": writer("a"),
    "computed.js": `${META}return agent("computed", { permissions: args });`,
    "shell.js": `${META}return (await shell("echo hi")).stdout;`,
  });
  const agents = standIn(w);
  const { run, call, until, asPerson } = await connect(w);
  const completes = async (started) => until((await started).runId, { status: "completed" });
  const refused = { cancelled: true, needsApproval: true };
  expect(await call("workflow_preview", { workflowPath: "flow.js" })).toMatchObject({ needsApproval: true });
  expect(await run()).toMatchObject(refused);
  expect(await run({ approval: "deny" })).toMatchObject({ cancelled: true });
  await completes(run({ adapter: "simulate" }));
  const asked = await run({ approval: "always" });
  expect(asked).toMatchObject(refused);
  expect((await asPerson(asked)).stderr).toMatch(/flow.js in .*its agents may change files/);
  const once = await completes(run());
  expect(await run()).toMatchObject(refused);
  await completes(call("workflow_resume", { runId: once.runId }));
  await asPerson(asked, "--always");
  await completes(run());
  await completes(run());
  expect(await run({ permissions: "full" })).toMatchObject(refused);
  w.write({ "flow.js": writer("b") });
  expect(await run()).toMatchObject(refused);
  expect(await call("workflow_resume", { runId: once.runId })).toMatchObject(refused);
  expect(await call("workflow_restart_agent", { runId: once.runId, agentId: "a1" })).toMatchObject(refused);
  expect(agents.take()).toEqual(["a", "a", "a"]);

  const { runId } = await run({ workflowPath: "computed.js", args: "full", approval: "once" });
  await until(runId, { status: "failed", error: { code: "needs-approval" } });
  expect(agents.take()).toEqual([]);
  await asPerson(await call("workflow_resume", { runId, approval: "once" }));
  await completes(call("workflow_resume", { runId }));
  expect(await run({ workflowPath: "shell.js", adapter: "simulate" })).toMatchObject(refused);
  await asPerson(await run({ workflowPath: "shell.js" }));
  expect((await completes(run({ workflowPath: "shell.js" }))).report.text).toBe("hi\n");
});

test("replies are short, and their pages add up to the whole", async () => {
  const w = world({
    "flow.js": `${META}await pipeline(Array.from({ length: 70 }, (_, n) => n), (n) => agent("x" + "🚀".repeat(4000) + n)); return "x" + "🚀".repeat(9000);`,
  });
  const { run, call, until } = await connect(w);
  const { runId } = await run({ adapter: "simulate" });
  await until(runId, { status: "completed" });
  const pages = async (tool, name, next) => {
    const all = [];
    for (let at = 0; at !== undefined; at = next(all.at(-1))) all.push(await call(tool, { runId, [name]: at }));
    for (const page of all) expect(JSON.stringify(page).length).toBeLessThan(12_000);
    return all;
  };
  const calls = (await pages("workflow_status", "cursor", (page) => page.nextCursor)).flatMap((page) => page.agents);
  expect(new Set(calls.map(({ agentId }) => agentId)).size).toBe(70);
  const texts = (await pages("workflow_status", "offset", (page) => page.report.nextOffset)).map(
    (page) => page.report.text,
  );
  expect([texts.join(""), texts.every((text) => text.isWellFormed())]).toEqual([`x${"🚀".repeat(9000)}`, true]);
  const events = (await pages("workflow_events", "cursor", (page) => (page.more ? page.cursor : undefined))).flatMap(
    (page) => page.events,
  );
  expect(events.filter(({ type }) => type === "call_ended")).toHaveLength(70);
});

test("it has the tools that Codex Workflows has, and tells what is wrong with a file or a model", async () => {
  const phases = [
    { id: "look", title: "Look", agents: [{ id: "a", title: "A", prompt: "p", sandbox: "workspace-write" }] },
  ];
  const w = world(
    {
      "flow.js": `${META}return agent("a");`,
      "bad.js": `${META}const = 1`,
      "old.js": `export default workflow(${JSON.stringify({ name: "old", description: "Old", phases })});`,
    },
    { CODEX_WORKFLOWS_MODEL_CATALOG: '{"models": [{"slug": "gpt-6-luna"}]}' },
  );
  standIn(w);
  const { client, call, run } = await connect(w);
  const names = "run validate preview status events agent_detail pause resume stop stop_agent restart_agent save list";
  expect((await client.listTools()).tools.map(({ name }) => name)).toEqual(
    expect.arrayContaining(names.split(" ").map((name) => `workflow_${name}`)),
  );
  expect(await call("workflow_validate")).toMatchObject({ ok: true, name: "release-diff-review" });
  expect((await call("workflow_validate", { workflowPath: "bad.js" })).errors[0]).toContain("bad.js:2:7");
  expect(await call("workflow_preview", { workflowPath: "old.js" })).toMatchObject({
    ...{
      totalAgents: 1,
      needsApproval: true,
      phases: [{ id: "look", agents: [{ id: "a", sandbox: "workspace-write" }] }],
    },
  });
  expect(await run({ model: "luna" })).toMatchObject({
    ...{ ok: false, issues: [{ model: "luna", suggestion: "gpt-6-luna" }], validModels: ["gpt-6-luna"] },
  });
  await expect(run({ cwd: join(w.dir, "absent") })).rejects.toThrow("is not a folder");
});

test("a plan is made and run, and the default review needs no approval", async () => {
  const w = world({ "a.txt": "a" });
  const spec = {
    name: "one",
    description: "One",
    root: { type: "agent", id: "ask", agent: "worker", prompt: "Hello" },
  };
  standIn(w, ({ prompt, data }) => (prompt.startsWith("Design a workflow") ? data : undefined), spec);
  const { call, run, until } = await connect(w);
  const plan = await call("workflow_plan", { request: "Say hello" });
  expect(plan).toMatchObject({ spec, agentProfiles: ["worker"] });
  w.write({ "plan.json": JSON.stringify(plan.spec) });
  const planned = { workflowPath: "plan.json", agentProfiles: plan.agentProfiles };
  expect(await call("workflow_preview", planned)).toMatchObject({ name: "one", needsApproval: false });
  await until((await run(planned)).runId, { status: "completed", calls: "1 (1 done)" });

  const commit = "git add -A && git -c user.name=t -c user.email=t@example.com commit -qm";
  await w.exec("sh", ["-ec", `git init -q; ${commit} one; git tag v1; echo b > a.txt; ${commit} two`]);
  const review = await until((await run({ workflowPath: undefined, adapter: "simulate" })).runId, {
    status: "completed",
  });
  expect([review.report.text, existsSync(review.reportPath)]).toEqual([expect.stringMatching(/^# /), true]);
});

test("a scheduler is invoked, and its run in the sandbox is steered", async () => {
  const w = await deployed(
    { a: { scheduler: { workflow: { file: "flow.js" } } } },
    { "flow.js": `${META}return approve(args.ask);` },
  );
  const { call, until, asPerson } = await connect(w, { cwd: w.base });
  const { jobId } = await call("scheduler_invoke", { cwd: w.dir, scheduler: "a", payload: { ask: "Ship?" } });
  const job = () => call("scheduler_status", { project: "p", jobId });
  const runId = await eventually(async () => (await job()).runs[0].runId);
  await until(runId, { agents: [{ question: { text: "Ship?" } }] });
  await asPerson(await call("workflow_approve", { runId, answer: "no" }));
  await eventually(async () => expect(await job()).toMatchObject({ status: "succeeded" }));
});

test("openTui starts the desktop's terminal", async () => {
  const w = world({ "flow.js": `${META}return 1;`, "../term": '#!/bin/sh\nshift; "$@" > ../shown\n' });
  await w.exec("chmod", ["+x", "../term"]);
  const { run } = await connect(w, { env: { DISPLAY: "none", TERMINAL: join(w.base, "term") } });
  expect((await run({ openTui: true })).dashboard.opened).toBe(true);
  await eventually(async () => expect((await w.exec("cat", ["../shown"])).stdout).toContain("Status: completed"));
});

test.skipIf(!hasTmux || !hasChromium)(
  "openTui opens a tmux pane, and a killed run reads as interrupted there, on the page and here",
  async () => {
    const w = world({ "flow.js": `${META}return ${each("a")};` });
    const agents = standIn(w, held);
    const t = terminal(w, ["--version"], { rows: 40 });
    const { run, until, call } = await connect(w, { env: { TMUX: `${t.socket},0,0` } });
    const { runId, dashboard } = await run({ openTui: true });
    expect(dashboard).toMatchObject({ opened: true, app: "tmux" });
    t.tmux("select-pane", "-D");
    const { button } = await openPage(await serveUi(w, runId));
    await Promise.all([t.shows("look at a"), button("a, running").waitFor()]);

    killEngineOf(agents.launches()[0]);
    await Promise.all([
      t.shows("interrupted", "›! 1 Calls", "›! a"),
      button("a, interrupted").waitFor(),
      until(runId, { status: "interrupted" }),
    ]);
    agents.release("a");
    await until((await call("workflow_resume", { runId })).runId, { status: "completed" });
  },
);

test("a client that can ask the person is asked, and the model's word is not taken", async () => {
  const w = world({ "flow.js": `${META}await shell("true"); return approve("Ship?");` });
  const [asked, answers] = [[], ["deny", "once", undefined, "no"]];
  const person = ({ message }) => {
    const answer = answers[asked.push(message) - 1];
    return answer ? { action: "accept", content: { answer } } : { action: "decline" };
  };
  const { run, call, until } = await connect(w, { person });
  await expect(run({ args: { id: 2 ** 60 } })).rejects.toThrow("pass it as text");
  expect(await run({ approval: "always" })).toMatchObject({ cancelled: true });
  const { runId } = await run();
  await until(runId, { waitingFor: "answer" });
  expect(await call("workflow_approve", { runId, answer: "yes" })).toMatchObject({ cancelled: true });
  await call("workflow_approve", { runId, answer: "yes" });
  await until(runId, { report: { text: "false" } });
  expect(asked).toEqual([...Array(2).fill(expect.stringContaining("runs shell commands")), "Ship?", "Ship?"]);
});
