import { test as anyTest, expect } from "vitest";
import { hasChromium, openPage, serveUi } from "./rigs/browser.js";
import { held, statusIs } from "./rigs/held-run.js";
import { standIn } from "./rigs/stand-in.js";
import { META, world } from "./rigs/world.js";

const test = anyTest.skipIf(!hasChromium);
const RUN = ["workflow", "run", "flow.js", "--run-id", "r", "--concurrency", "3"];

test("a control does what was shown and confirmed, once", async () => {
  const w = world({
    "flow.js": `${META}await approve("First?"); await approve("Second?");
      return pipeline(["a", "b"], (word) => agent(word, { label: word }));`,
  });
  const agents = standIn(w, held);
  await w.ok([...RUN, "--detach"]);
  const { page, button, sees } = await openPage(await serveUi(w, "r"));
  /** The second click comes when the page has changed under the pointer. */
  const clickTwice = async (name, between) => {
    await button(name).click();
    await sees(between);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  };
  await clickTwice("yes", "Second?");
  await button("no").click();
  await statusIs(w, "r", {
    calls: [{ result: true }, { result: false }, { status: "running" }, { status: "running" }],
  });
  await clickTwice("Pause", "Resume");
  await statusIs(w, "r", { status: "paused" });

  await button("a, running").click();
  page.removeAllListeners("dialog");
  page.once("dialog", async (dialog) => {
    agents.release("a");
    await statusIs(w, "r", { calls: [{}, {}, { status: "done" }, {}] });
    page.on("dialog", (next) => next.accept());
    await dialog.accept();
  });
  await button("Restart call").click();
  await sees("ended before the restart was confirmed");

  await button("Redo call").click();
  await sees("is redone in a new run");
  await button("Stop").click();
  await statusIs(w, "r", { status: "aborted" });
  await sees("stopped by the user");
  expect((await w.json(["workflow", "runs"])).runs).toHaveLength(1);

  const resume = () =>
    page.evaluate(async () => {
      const headers = { authorization: `Bearer ${localStorage.token}`, "idempotency-key": "k" };
      return (
        await (await fetch("/api/runs/r/controls", { method: "POST", headers, body: '{"type":"resume"}' })).json()
      ).runId;
    });
  agents.release("b");
  const [next, again] = await Promise.all([resume(), resume()]);
  expect(again).toBe(next);
  await page.getByText("it was resumed by").getByRole("link").click();
  await sees("completed");
  await page.getByText("resumes").getByRole("link").click();
  await sees("aborted");
});

test("replies, output, branches and long labels can be read, also on a phone, and the address keeps the place", async () => {
  const reply =
    "- a\n  - **b** <i>c</i> [x](javascript:alert(1)) ![y](http://127.0.0.1:1/y)\n\n| k |\n|--:|\n| \u001b[31mv\u001b[0m |";
  const w = world({
    "flow.js": `${META}await pipeline(["auth", "billing"],
        (name) => agent(${JSON.stringify(reply)}, { label: "review packages/server/src/modules/" + name + "/index.ts" }),
        (_, name) => { if (name === "billing") throw new Error("no such field"); });
      await shell("printf '10%%\\\\r\\\\033[32m100%%\\\\033[0m\\\\nnext'; exit 3", { label: "tests" });
      return approve("Ship?");`,
  });
  standIn(w, ({ prompt }) => prompt);
  await w.ok([...RUN, "--detach", "--allow-shell"]);
  await statusIs(w, "r", { status: "parked" });
  const { page, button, sees } = await openPage(await serveUi(w, "r"), { viewport: { width: 375, height: 667 } });
  expect((await button("yes").boundingBox()).y).toBeLessThan(250);
  await button("pipeline item 1 stage 1, failed").click();
  expect(await page.getByLabel("Error").innerText()).toContain("no such field");
  const first = page.locator('[data-call="1"]');
  expect(await first.locator("b").textContent()).toBe("…/auth/index.ts");
  await first.click();
  const result = page.getByLabel("Result");
  expect(await result.locator("td").innerText()).toBe("v");
  expect(await result.locator("li li strong").count()).toBe(1);
  expect(await result.locator("i, img, [href^=javascript]").count()).toBe(0);
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(375);

  await button("tests, done").click();
  await button("Timeline").click();
  await button("Light or dark").click();
  await page.getByRole("link", { name: "Runs" }).click();
  await page.goBack();
  await page.reload();
  expect(await result.innerText()).toMatch(/exit code 3\s+100%\nnext$/);
  expect(await button("Timeline").getAttribute("aria-pressed")).toBe("true");
  expect(await page.evaluate(() => document.documentElement.style.colorScheme)).toBe("dark");
  await sees("no such field");

  const { stdout: file } = await w.ok(["workflow", "report", "--html", "r"]);
  await (await openPage(`file://${file}`)).sees("before the run had ended");
  await w.ok(["workflow", "stop", "r"]);
});
