// The moments at which a page must not mislead.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { test as anyTest, expect, onTestFinished } from "vitest";
import { hasChromium, openPage, serveUi } from "./rigs/browser.js";
import { held } from "./rigs/held-run.js";
import { programTest, programWorld } from "./rigs/programs.js";
import { composeFile, deployed, main, withDaemon } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, world } from "./rigs/world.js";

const test = anyTest.skipIf(!hasChromium);
const RUN = ["workflow", "run", "flow.js", "--run-id", "r", "--concurrency", "3"];
const THREE = `${META}return parallel(["One?", "Two?", "Three?"].map((text) => () => approve(text)));`;
const COMMIT = "git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm one";
const asking = (more = {}) => ({ asks: { scheduler: { workflow: { file: "ask.js" } }, ...more } });
const questions = (w, count, ...runId) =>
  eventually(async () => {
    const open = (await w.json(["workflow", "questions", ...runId])).questions;
    expect(open).toHaveLength(count);
    return open;
  });

test("looking starts no daemon and says that it cannot tell, and the job that its stop canceled can go on", async () => {
  const w = await deployed(asking(), {
    "ask.js": `${META}await shell('echo ran >> "$BASE/ran"'); return approve("Ship?");`,
  });
  await w.ok(["scheduler", "invoke", "asks", "-d"]);
  const [{ runId }] = await questions(w, 1);
  const { page, button, sees } = await openPage(await serveUi(w, runId));
  await button("yes").waitFor();
  await w.killDaemon();
  await sees("there is no telling");
  await page.getByRole("link", { name: "Needs you" }).click();
  await sees("cannot tell what waits");
  await sleep(2000);
  expect(await page.locator("main").innerText()).not.toMatch(/Nothing waits|Nothing was spent/);
  await button("Start the daemon").click();
  await button("yes").waitFor();

  await w.ok(["daemon", "stop"]);
  await button("Start the daemon").click();
  await sees("It was withdrawn");
  await button("Retry").click();
  await button("yes").click();
  await w.jobsAre(["succeeded"]);
  expect(w.lines("ran")).toEqual(["ran"]);
});

test("an answered question keeps its place, and all views follow a run that was set aside", async () => {
  const w = await deployed(asking({ sandbox: { idle_timeout: "1s" } }), { "ask.js": THREE }, { env: { USER: "ann" } });
  await w.ok(["scheduler", "invoke", "asks", "-d"]);
  const [{ runId }] = await questions(w, 3);
  await eventually(async () => expect((await w.ok(["scheduler", "logs"])).stdout).toContain("is set aside"));
  const { page, button, sees, isAccessible } = await openPage(await serveUi(w, runId));
  await button("yes").nth(2).waitFor();
  const before = await button("yes").last().boundingBox();
  await button("yes").first().click();
  await sees("ann answered: yes");
  await page.getByText("resumes").waitFor();
  await sees("ann answered: yes");
  expect(await button("yes").count()).toBe(2);
  expect(await button("yes").last().boundingBox()).toEqual(before);
  await isAccessible();

  const [second] = await questions(w, 2, runId);
  await w.ok(["workflow", "approve", runId, `a${second.call}`, "--answer", "no"]);
  await w.ok(["workflow", "approve", runId]);
  await w.jobsAre(["succeeded"]);
  await sees("completed");
  expect((await w.ok(["workflow", "logs", runId])).stdout).toMatch(/ann answered: no[\s\S]*Status: completed$/);
  expect(await w.json(["workflow", "report", runId])).toMatchObject({ status: "completed" });
});

test("an answer to another question than was shown is refused", async () => {
  const w = await deployed(asking(), { "ask.js": THREE, "flow.js": THREE });
  await w.ok(["scheduler", "invoke", "asks", "-d"]);
  await w.ok([...RUN, "--detach"]);
  onTestFinished(async () => void (await w.cli(["workflow", "stop", "r"])));
  const [{ runId }] = await questions(w, 3);
  await questions(w, 3, "r");
  const { page } = await openPage(await serveUi(w));
  const { refusals } = await page.evaluate(
    async (answers) => {
      const headers = { authorization: `Bearer ${localStorage.token}` };
      return (await fetch("/api/answers", { method: "POST", headers, body: JSON.stringify(answers) })).json();
    },
    [runId, "r"].map((id) => ({ runId: id, call: 1, shown: "99", answer: "yes" })),
  );
  expect(refusals).toEqual(Array(2).fill(expect.stringContaining("something else than was shown")));
});

test("jobs that fail alike are one row, which hides no other and can be cleared", async () => {
  const w = await deployed(
    {
      often: main('throw new Error("again");', { concurrency_policy: "parallel" }),
      once: main('throw new Error("rare");'),
    },
    { "flow.js": `${META}throw new Error("on the host");` },
  );
  await w.cli(["scheduler", "invoke", "once"]);
  for (const _ of [1, 2]) await w.cli(["workflow", "run", "flow.js"]);
  const { page } = await openPage(await serveUi(w));
  await page.evaluate(async () => {
    const init = { method: "POST", headers: { authorization: `Bearer ${localStorage.token}` } };
    for (let count = 0; count < 205; count++)
      await fetch("/api/projects/p/schedulers/often/jobs", {
        ...init,
        body: JSON.stringify({ payload: String(count) }),
      });
  });
  const row = (name) => page.getByRole("row", { name });
  await row(/ 205 .*again/).waitFor();
  await row("rare").waitFor();
  for (const name of ["again", / 2 .*on the host/]) {
    await row(name).getByRole("button", { name: "Clear" }).click();
    await row(name).waitFor({ state: "hidden" });
    await sleep(600);
  }
  expect(await page.getByLabel("Failures").locator("tbody tr").count()).toBe(1);
  await w.cli(["scheduler", "invoke", "often"]);
  await row(/ 1 .*again/).waitFor();
});

test("a job that parks at its cap says so, with its cost, and the cap is raised on the page", async () => {
  const w = withDaemon(
    world({ "flow.js": `${META}await agent("a", { model: "m" }); return agent("b", { model: "m" });` }),
  );
  standIn(w);
  const top = {
    variables: { CODEX_BIN: w.env.CODEX_BIN, STAND_IN_DIR: w.env.STAND_IN_DIR },
    prices: { m: { input: 10_000, output: 10_000 } },
    budget: { per_run: 0.5 },
  };
  w.write(composeFile({ a: { scheduler: { workflow: "flow.js" } } }, top));
  await w.ok(["up", "--driver", "local"]);
  await w.ok(["scheduler", "invoke", "a", "-d"]);
  await eventually(async () => expect((await w.ok(["scheduler", "runs"])).stdout).toContain("parked"));
  const { page, button, sees, isAccessible } = await openPage(await serveUi(w));
  await page.getByLabel("Parked runs").waitFor();
  await page.goto(page.url().replace(/#.*/, `#/projects/p/jobs/${(await w.jobs())[0].id}`));
  await page.locator(".facts").getByText("$1.00").waitFor();
  await isAccessible();
  await page.getByRole("link", { name: "Go to its run" }).click();
  await button("Resume").click();
  await page.getByLabel("A cap in dollars above the $1.00 spent").fill("5");
  await button("Go on").click();
  await sees("completed");
  await w.jobsAre(["succeeded"]);
});

test("Resume says what is paid again, and offers a larger budget or the lost edits", async () => {
  const w = world({
    "a.txt": "one\n",
    "flow.js": `${META}await agent("edit", { permissions: "workspace-write" }); await agent("read"); return agent("last");`,
  });
  await w.exec("sh", ["-c", COMMIT]);
  const agents = standIn(w, async ({ fs, prompt, useTool }) => {
    await useTool(prompt);
    if (prompt === "edit") fs.writeFileSync("a.txt", "two\n");
  });
  expect((await w.cli([...RUN, "--token-budget", "1"])).stderr).toContain("budget is used up");
  await w.exec("git", ["checkout", "-q", "a.txt"]);
  const { page, button, sees, isAccessible } = await openPage(await serveUi(w, "r"));
  await button("Resume").click();
  await sees("1 call would be reused");
  await page.getByLabel("A token budget above").fill("100000");
  await isAccessible();
  await button("Restore and go on").click();
  await sees("completed");
  expect(readFileSync(join(w.dir, "a.txt"), "utf8")).toBe("two\n");
  expect(agents.launches()).toHaveLength(3);

  await button("Resume").click();
  await sees("Nothing would run");
  expect(await button("Go on").count()).toBe(0);
  await button("Close").click();
  writeFileSync(join(w.dir, "b.txt"), "new");
  await sleep(600);
  await button("Resume").click();
  await sees("looked at files that have changed since: b.txt");
});

test("a redo in a live run is shown after a reload, can be canceled, and outlives the page's server", async () => {
  const w = world({ "flow.js": `${META}return pipeline(["a", "b"], (word) => agent(word, { label: word }));` });
  const agents = standIn(w, held);
  agents.release("a");
  await w.ok([...RUN, "--detach"]);
  const ui = w.cli(["ui", "--no-open", "r"]);
  const url = await new Promise((resolve) => ui.stdout.once("data", (line) => resolve(String(line).trim())));
  const { page, button, sees } = await openPage(url);
  await button("Redo call").click();
  await sees("a1 a is redone in a new run");
  await page.reload();
  await button("Cancel the redo").click();
  await button("Pause").waitFor();
  await sleep(600);
  await button("Redo call").click();
  await button("Cancel the redo").waitFor();
  ui.kill();
  await ui;
  agents.release("b");
  await eventually(async () =>
    expect((await w.json(["workflow", "runs"])).runs.map(({ status }) => status)).toContain("completed"),
  );
  await eventually(() =>
    expect(
      agents
        .launches()
        .map(({ prompt }) => prompt)
        .sort(),
    ).toEqual(["a", "a", "b"]),
  );
  expect((await w.json(["workflow", "runs"])).runs).toHaveLength(2);
});

test("every file of a change is listed, with what is special about it, and each change with its checks", async () => {
  const w = world({
    "old.txt": "stays the same\n",
    "run.sh": "true\n",
    "flow.js": `${META}for (const name of ["small", "large"]) {
      const tree = await worktree();
      await tree.shell(name === "small" ? "mkdir -p .github/workflows; echo 1 > .github/workflows/a.yml" : "seq -f '%060g' 40000 > a.lock; mv old.txt renamed.txt; chmod +x run.sh; printf '\\\\0' > z.bin; echo 1 > z.txt", { label: "make" });
      await tree.shell(name === "small" ? "false" : "true", { label: "tests" });
      await publish(await tree.change(), { branch: name, title: "The " + name + " one" }).catch(() => null);
    }
    return "ended";`,
  });
  await w.exec("sh", [
    "-c",
    `${COMMIT} && git init -q --bare ../remote && git remote add origin ../remote && git push -q origin HEAD`,
  ]);
  await w.ok([...RUN, "--allow-shell", "--allow-publish", "--allow-failures", "9", "--detach"]);
  await questions(w, 1, "r");
  const { page, button, sees, isAccessible } = await openPage(await serveUi(w, "r"));
  await page.locator(".question").getByText("tests failed").waitFor();
  await button("no").click();
  await sees("completed");
  await button("Changes").click();
  await page.getByRole("row", { name: /small: The small one declined .*tests failed/ }).waitFor();
  await sees("z.txt");
  expect(await page.getByLabel("The change").locator(".diff summary").allInnerTexts()).toEqual([
    "a.lock 40001 lines, too many to show",
    "renamed.txt renamed from old.txt",
    "run.sh executable",
    "z.bin binary",
    "z.txt +1 −0",
  ]);
  await isAccessible();
});

test("a question that nobody answered says so, replies keep their characters, and counts are filters", async () => {
  const reply = `See __init__.py\n\n| file | lines |\n|---|---|\n| ${"long ".repeat(40)} | 1204 |`;
  const w = world({
    "flow.js": `${META}await approve("Go?", { timeoutMs: 50, default: true, label: "go" });
      await agent(${JSON.stringify(reply)}, { label: "table" });
      await agent("--- a/x\\n+++ b/x\\n@@ -1 +1 @@\\n- one\\n+ two", { label: "diff" });
      for (let n = 1; n <= 60; n++) await shell(n % 20 ? "true" : "false", { label: "step " + n, rejectOnFailure: true }).catch(() => {});`,
  });
  standIn(w, ({ prompt }) => prompt);
  await w.cli([...RUN, "--allow-shell"]);
  expect((await w.ok(["workflow", "status", "r"])).stdout).toContain("Nobody answered in time");
  const { page, button, sees } = await openPage(await serveUi(w, "r"));
  await button("go, unanswered").click();
  await sees("Nobody answered in time, so its default was taken: yes");
  const result = page.getByLabel("Result");
  await button("diff, done").click();
  await result.getByText("- one").waitFor();
  await button("table, done").click();
  await result.getByText("See __init__.py").waitFor();
  const lineCount = (cell) => {
    const range = document.createRange();
    range.selectNodeContents(cell);
    return range.getClientRects().length;
  };
  expect(await result.getByText("1204").evaluate(lineCount)).toBe(1);
  await button("As written").click();
  expect(await result.locator("pre").textContent()).toBe(reply);

  await page.goto(page.url().replace(/\?.*/, "?call=63"));
  await eventually(async () => expect((await button("step 60, failed").boundingBox())?.y).toBeLessThan(800));
  await button("3 failed").click();
  expect(await page.locator("[data-call]").count()).toBe(3);
});

programTest("codex").skipIf(!hasChromium)("a transcript has the command that Codex was denied", async () => {
  const w = await programWorld(({ toolOutputs }) =>
    toolOutputs.length > 0 ? "Tried." : { command: "echo x > kept-out.txt" },
  );
  await w.run('return agent("Write.");', "--run-id", "r", "--model", "scripted");
  // The programs' world has a network of its own, which the browser cannot reach.
  const { page, sees } = await openPage(await serveUi(world({}, { AGENT_COMPOSE_HOME: w.home }), "r"));
  await page.getByRole("link", { name: "Transcript" }).click();
  await sees("Attempt 1");
  await sees("echo x > kept-out.txt");
});
