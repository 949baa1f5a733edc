import { request } from "node:http";
import { join } from "node:path";
import { test as anyTest, expect } from "vitest";
import { hasChromium, openPage, serveUi } from "./rigs/browser.js";
import { held, MANY, statusIs } from "./rigs/held-run.js";
import { deployed } from "./rigs/scheduled.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, world } from "./rigs/world.js";

const test = anyTest.skipIf(!hasChromium);
const RUN = ["workflow", "run", "flow.js", "--run-id", "r", "--concurrency", "3"];

test("the page follows a run, steers it, and says why each call was or was not reused", async () => {
  const w = world({
    "flow.js": `${META}phase("Look"); await pipeline(["a", "b"], (word) => agent(word, { label: word }));
      phase("Ship"); await approve("Ship?", { label: "ask" }); return agent("quota", { label: "last" });`,
  });
  const agents = standIn(w, held);
  await w.ok([...RUN, "--detach"]);
  const { page, button, sees, asked } = await openPage(await serveUi(w));
  const looks = new Set();
  const noteLook = async (name) =>
    looks.add(
      await button(name).evaluate((node) => {
        const { borderStyle, borderColor, backgroundImage } = getComputedStyle(node);
        return [borderStyle, borderColor, backgroundImage].join();
      }),
    );
  await page.getByRole("link", { name: "Runs" }).click();
  await page.getByRole("link", { name: "test" }).click();
  expect(page.url()).not.toContain("token");
  await sees("look at a");
  await noteLook("a, running");
  await button("Restart call").click();
  await sees("Restarted");
  await statusIs(w, "r", { calls: [{ attempts: 2 }, {}] });
  await button("b, running").click();
  await button("Stop call").click();
  await noteLook("b, failed");
  await button("Pause").click();
  await sees("paused with 1 failure");
  agents.release("a");
  await button("Resume").click();
  agents.behave(({ prompt, fail }) => (prompt === "quota" ? fail("You've hit your usage limit.") : undefined));
  await button("yes").click();
  await noteLook("last, parked");
  await sees("codex is parked until");
  await button("Tokens").click();
  expect(await page.getByRole("row", { name: "Look" }).innerText()).toMatch(/^Look\s+2\s+0\s+100/);
  await button("Stop").click();
  await sees("aborted with 1 failure");

  agents.behave(() => {});
  await button("Resume").click();
  await button("Go on").click();
  await noteLook("a, reused");
  await button("a, reused").click();
  await sees("Reused from r:");
  expect(await page.getByLabel("Prompt").locator("pre").innerText()).toBe("a");
  await button("b, done").click();
  await sees("Not reused: it failed in the earlier run");
  await button("yes").click();
  await sees("completed");
  expect(looks.size).toBe(4);
  expect(asked.map((text) => text.split(" ")[0])).toEqual(["Restart", "Stop", "Stop"]);
});

test("markup stays text, on the page and in the report, which needs no server", async () => {
  const markup = `</script><!--<img src="missing.png" onerror="document.body.remove()"><b id="mark">$& 审查 🚀`;
  const w = world({
    "flow.js": `export const meta = { name: "test", description: ${JSON.stringify(markup)} };
      phase(args); log(args); return agent(args, { label: args });`,
  });
  standIn(w, ({ prompt, useTool }) => useTool(prompt).then(() => prompt));
  await w.ok([...RUN, "--args", JSON.stringify(markup)]);
  const { stdout: file } = await w.ok(["workflow", "report", "r", "--html"]);
  expect(file).toBe(join(w.dir, "r.html"));

  for (const url of [await serveUi(w, "r"), `file://${file}`]) {
    const { page, button } = await openPage(url);
    for (const part of ["Prompt", "Result"])
      expect(await page.getByLabel(part).locator("pre").innerText()).toBe(markup);
    expect(await page.getByLabel("Activity").innerText()).toContain(markup);
    for (const tab of ["Graph", "Timeline", "Tokens", "Result", "Log"]) {
      await button(tab).click();
      expect(await page.getByLabel("The run", { exact: true }).innerText(), tab).toContain(markup);
      expect(await page.locator("img, #mark").count()).toBe(0);
    }
    expect(await button("Resume").count()).toBe(url.startsWith("file") ? 0 : 1);
  }
});

test("2,000 calls are one stop for Tab and can be walked by keys, in light and dark", async () => {
  const w = world({ "flow.js": MANY });
  await w.ok([...RUN, "--mock"]);
  const { page, sees } = await openPage(await serveUi(w, "r"), { colorScheme: "dark" });
  await sees("2000 done");
  await eventually(async () => expect(await page.locator("[data-call]").count()).toBe(2000));
  await page.locator(".tabs button").last().focus();
  for (const key of ["Tab", "End", "ArrowLeft"]) await page.keyboard.press(key);
  await page.locator("aside", { hasText: "to: item 1999" }).waitFor();
  await page.keyboard.press("Tab");
  expect(await page.locator(":focus").innerText()).toBe("Redo call");

  const ground = () => page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
  expect(await ground()).toBeLessThan(50);
  await page.locator("nav button").press("Enter");
  expect(await ground()).toBeGreaterThan(200);
});

test("projects show their schedules and history, and a scheduler is invoked with a payload", async () => {
  const scheduler = { workflow: { file: "flow.js" }, triggers: [{ name: "yearly", cron: "0 3 1 1 *" }] };
  const w = await deployed({ a: { scheduler } }, { "flow.js": `${META}return approve("Ship " + args.what + "?");` });
  const { page, button, sees } = await openPage(await serveUi(w), { timezoneId: "UTC" });
  await page.getByRole("link", { name: "Projects" }).click();
  expect(await page.getByRole("row", { name: "yearly" }).innerText()).toMatch(/0 3 1 1 \*.*(1 Jan|31 Dec).*never/s);
  await page.getByLabel("Payload").fill("{what");
  await button("Invoke").click();
  expect(await page.getByRole("alert").innerText()).toContain("the payload");
  await page.getByLabel("Payload").fill('{"what": "v2"}');
  await button("Invoke").click();
  await page.getByRole("table", { name: "History" }).getByRole("link", { name: "run_" }).click();
  await sees("Ship v2?");
  await button("no").click();
  expect((await w.jobsAre(["succeeded"]))[0].result_json).toContain("false");

  await w.ok(["daemon", "stop"]);
  await page.getByRole("link", { name: "Projects" }).click();
  await button("Start the daemon").click();
  await sees("succeeded");
});

anyTest("the server checks the token, Host and Origin, and the address is given to the browser", async () => {
  const w = world({ "flow.js": `${META}return 1;`, "../browser": '#!/bin/sh\necho "$1" > opened\n' });
  await w.exec("chmod", ["+x", "../browser"]);
  await w.ok(RUN);
  void w.cli(["ui"], { env: { BROWSER: join(w.base, "browser") } });
  const url = await eventually(async () => new URL((await w.exec("cat", ["opened"])).stdout));
  expect(url.hostname).toBe("127.0.0.1");
  const code = { authorization: `Bearer ${url.hash.split("code=")[1]}` };
  const { token } = await (await fetch(`${url.origin}/api/token`, { method: "POST", headers: code })).json();
  const authorization = `Bearer ${token}`;
  const status = (path, headers, body) =>
    new Promise((resolve, reject) =>
      request(url.origin + path, { method: body ? "POST" : "GET", headers }, (reply) =>
        resolve(reply.resume().statusCode),
      )
        .on("error", reject)
        .end(body),
    );
  expect(await status("/api/runs/r", { authorization, origin: url.origin })).toBe(200);
  expect(await status("/api/token", code, "{}")).toBe(401);
  for (const wrong of [{}, code, { authorization: "Bearer wrong" }])
    expect(await status("/api/runs/r", wrong)).toBe(401);
  for (const path of ["/", "/api/runs"])
    expect(await status(path, { authorization, host: `other.test:${url.port}` })).toBe(403);
  for (const origin of ["http://other.test", "null", "http://127.0.0.1:1"])
    expect(await status("/api/runs/r/controls", { authorization, origin }, '{"type": "resume"}')).toBe(403);
  expect(await status("/api/runs/r/controls", { authorization }, '{"type": "dance"}')).toBe(400);
  expect(await status("/api/runs/r/calls/9", { authorization })).toBe(400);
  expect((await w.json(["workflow", "runs"])).runs).toHaveLength(1);
  expect((await w.cli(["ui", "--port", url.port])).stderr).toContain("it is in use");
});
