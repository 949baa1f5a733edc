import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test as anyTest, expect, onTestFinished } from "vitest";
import { hasChromium, openPage, serveUi } from "./rigs/browser.js";
import { statusIs } from "./rigs/held-run.js";
import { deployed, main } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, world } from "./rigs/world.js";

const test = anyTest.skipIf(!hasChromium);

test("the first page has what needs a person, and its questions and failures are dealt with there", async () => {
  const w = await deployed(
    {
      asks: { scheduler: { workflow: { file: "ask.js" } } },
      breaks: { scheduler: { workflow: { file: "break.js" }, triggers: [{ name: "yearly", cron: "0 3 1 1 *" }] } },
    },
    {
      "ask.js": `${META}return approve("Ship v2?");`,
      "break.js": `${META}return shell('test -e "$BASE/mended"', { rejectOnFailure: true });`,
    },
    { top: { budget: { per_day: 5 } } },
  );
  const { page, button, sees, isAccessible } = await openPage(await serveUi(w));
  await sees("Nothing waits for you");
  await page.getByRole("link", { name: "Projects" }).click();
  await button("Fire").click();
  await w.jobsAre(["failed"]);
  await button("Invoke").click();
  await page.getByRole("row", { name: "waiting" }).waitFor();
  await isAccessible();

  // What counts is the question that the daemon holds, whatever the sandbox's journal says.
  const runs = join(w.home, "projects/p/asks/runs");
  const journal = join(
    runs,
    readdirSync(runs).find((name) => name.startsWith("run_")),
    "journal.jsonl",
  );
  await eventually(() => expect(readFileSync(journal, "utf8")).toContain('"choices"'));
  writeFileSync(journal, readFileSync(journal, "utf8").replaceAll("Ship v2", "All ok!"), { flag: "r+" });
  await page.getByRole("link", { name: "Needs you" }).click();
  await sees("Ship v2?");
  await sees("exited with code 1");
  await sees("of $5");
  await isAccessible();
  await button("yes").click();
  await w.jobsAre(["failed", "succeeded"]);
  w.touch("mended");
  await button("Retry").click();
  await w.jobsAre(["succeeded", "succeeded"]);
  await sees("Nothing waits for you");
  await page.getByRole("link", { name: "Runs" }).click();
  await sees("completed");
  await isAccessible();
});

test("every job can be found and read whole, and what is typed outlasts the daemon", async () => {
  const w = await deployed({
    a: main(
      `scheduler.log("counting"); if (payload.fails) throw new Error("long ".repeat(100) + "the end"); return { n: payload.n };`,
      { concurrency_policy: "parallel" },
    ),
  });
  await w.invoke("a", "--payload", '{"n": 4711}');
  await w.cli(["scheduler", "invoke", "a", "--payload", '{"fails": true}']);
  const { page, sees, isAccessible } = await openPage(await serveUi(w));
  await page.evaluate(async () => {
    const init = {
      method: "POST",
      headers: { authorization: `Bearer ${localStorage.token}` },
      body: '{"payload": "{}", "mock": true}',
    };
    for (let count = 0; count < 20; count++) await fetch("/api/projects/p/schedulers/a/jobs", init);
  });
  await page.getByRole("link", { name: "Projects" }).click();
  await sees("(a rehearsal)");

  await page.getByLabel("Payload").fill('{"half');
  const { pid } = await w.json(["status"]);
  process.kill(pid, "SIGSTOP");
  await sees("does not answer").finally(() => process.kill(pid, "SIGCONT"));
  await page.getByRole("alert").waitFor({ state: "hidden" });
  await w.ok(["daemon", "stop"]);
  await sees("No daemon is running");
  await w.jobs();
  await page.getByText("No daemon is running").waitFor({ state: "hidden" });
  expect(await page.getByLabel("Payload").inputValue()).toBe('{"half');

  await page.getByRole("link", { name: "All jobs" }).click();
  await page.getByRole("link", { name: "Older" }).click();
  await page.getByRole("row", { name: "failed" }).waitFor();
  await isAccessible();
  await page.getByRole("table").getByRole("link").last().click();
  expect(await page.getByLabel("Result").innerText()).toContain('"n": 4711');
  await page.getByRole("row", { name: "counting" }).waitFor();
  await page.goBack();
  await page.getByLabel("Status").selectOption("failed");
  await page.getByRole("row", { name: "long long" }).getByRole("link").click();
  expect(await page.getByLabel("Error").innerText()).toContain("long the end");
  await isAccessible();
});

test("a transcript has each attempt, with its tools and their results", async () => {
  const w = world({ "flow.js": `${META}phase("Look"); log("looking"); return agent("look", { retries: 1 });` });
  standIn(w, async ({ number, useTool, fail }) => {
    await useTool("ls src");
    return number === 1 ? fail("stream disconnected") : "It has **two** files.";
  });
  await w.ok(["workflow", "run", "flow.js", "--run-id", "r"]);
  const { page, button, isAccessible } = await openPage(await serveUi(w, "r"));
  for (const tab of ["Timeline", "Tokens", "Result", "Log", "Graph"]) {
    await button(tab).click();
    await isAccessible();
  }
  await page.getByRole("link", { name: "Transcript" }).click();
  expect(await page.getByLabel("Attempt 1").innerText()).toMatch(/Called.*ls src.*Got.*stream disconnected/s);
  expect(await page.getByLabel("Attempt 2").locator("strong").innerText()).toBe("two");
  await isAccessible();
});

test("a change is shown file by file beside its question and its checks", async () => {
  const w = world({
    "a.txt": "one\ntwo\n",
    "flow.js": `${META}await agent("alone", { label: "alone", isolation: "worktree" });
      await agent("here", { label: "here", permissions: "workspace-write" });
      await shell("true", { label: "lint" });
      const tree = await worktree();
      await tree.shell("echo too early");
      await tree.agent("edit", { label: "edit" });
      await tree.shell("echo 3 passed", { label: "tests" });
      const change = await tree.change();
      return approve("Ship " + change.branch + "?");`,
  });
  await w.exec("sh", ["-c", "git init -q && git add . && git -c user.name=a -c user.email=a@a commit -qm one"]);
  standIn(w, async ({ fs, prompt, useTool }) => {
    await useTool("write");
    if (prompt !== "edit") return void fs.writeFileSync(`${prompt}.txt`, "y\n");
    fs.writeFileSync("a.txt", "one\n2\u202e\n");
    fs.writeFileSync("new file.txt", "x");
  });
  await w.ok(["workflow", "run", "flow.js", "--run-id", "r", "--allow-shell", "--detach"]);
  onTestFinished(async () => void (await w.cli(["workflow", "stop", "r"])));
  await statusIs(w, "r", { calls: [...Array(8).fill({}), { status: "waiting" }] });
  const { page, sees, isAccessible } = await openPage(await serveUi(w, "r"));
  await sees("new file.txt");
  const change = page.getByLabel("The change");
  expect(await change.locator("summary").allInnerTexts()).toEqual([
    "tests ✓ exit code 0",
    "a.txt +1 −1",
    "new file.txt +1 −0",
  ]);
  expect(await change.locator(".added").allInnerTexts()).toEqual(["+2<U+202E>", "+x"]);
  await isAccessible();
  for (const [name, parts] of Object.entries({
    alone: ["alone.txt +1 −0"],
    here: ["lint ✓ exit code 0", "here.txt +1 −0"],
  })) {
    await page.getByRole("link", { name }).click();
    await sees(`${name}.txt`);
    expect(await change.locator("summary").allInnerTexts()).toEqual(parts);
  }
});

test("a finding that is dismissed on the page is left out of the next review", async () => {
  const w = world({
    "flow.js": `${META}const gone = (await state.get("review.dismissed")) ?? [];
      const findings = ["aa", "bb"].map((id) => ({ id, summary: "fault " + id, severity: "high", verdict: "confirmed" }));
      return { format: "agent-compose.review.v1", findings: findings.filter(({ id }) => !gone.includes(id)) };`,
  });
  await w.ok(["workflow", "run", "flow.js", "--run-id", "r"]);
  const { page, button, isAccessible } = await openPage(await serveUi(w, "r"));
  await button("Result").click();
  await page.getByRole("heading", { name: "fault bb" }).waitFor();
  await button("Dismiss").first().click();
  await page.getByRole("row", { name: "dismissed" }).waitFor();
  await isAccessible();
  expect((await w.json(["workflow", "run", "flow.js"])).result.findings).toMatchObject([{ id: "bb" }]);
  await page.reload();
  await button("Undo").click();
  await page.getByRole("row", { name: "dismissed" }).waitFor({ state: "hidden" });
  expect((await w.json(["workflow", "run", "flow.js"])).result.findings).toHaveLength(2);
});
