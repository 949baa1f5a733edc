// How long a run's page takes to show its first call, from a server that has not read the run before.
import { spawnSync } from "node:child_process";
import { once } from "node:events";
import { chromium } from "playwright-core";
import { CLI, compare, FAN_OUT, place, ratioRow } from "./rig.mjs";

export default async function page() {
  const executablePath = spawnSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();
  if (!executablePath) return console.log("skipped: there is no chromium on the PATH");
  const here = place({ "flow.js": FAN_OUT });
  const browser = await chromium.launch({
    executablePath,
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const opening = (calls) => async () => {
    const server = here.start([CLI, "ui", `r${calls}`, "--no-open"]);
    const [[url], tab] = await Promise.all([once(server.stdout, "data"), browser.newPage()]);
    try {
      const began = performance.now();
      await tab.goto(String(url).trim());
      await tab.waitForFunction(() => document.querySelector("[data-call]") && document.querySelector("aside pre"));
      return { ms: performance.now() - began };
    } finally {
      server.kill();
      await tab.close();
    }
  };
  try {
    for (const calls of [100, 10_000])
      await here.cli(
        "workflow",
        "run",
        "flow.js",
        "--mock",
        "--run-id",
        `r${calls}`,
        "--args",
        JSON.stringify({ calls }),
        "--max-agent-calls",
        `${calls}`,
      );
    ratioRow("opening a run of 10,000 calls, against 100", await compare(5, opening(10_000), opening(100)), 3);
  } finally {
    await browser.close();
    here.remove();
  }
}
