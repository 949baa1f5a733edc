// What many pull requests cost their listing, and many repositories an invoke.
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { chromium } from "playwright-core";
import { CLI, compare, META, place, ratioRow } from "./rig.mjs";

async function deployed(count) {
  const p = place({ "flow.js": `${META}return (await shell("cat name")).stdout;` });
  const repositories = Array.from({ length: count }, (_, number) => join(p.base, `app-${number}`));
  const make =
    'git init -q "$0"; cd "$0"; echo "$0" > name; git add .; git -c user.name=a -c user.email=a@a commit -qm one';
  for (const dir of repositories) execFileSync("sh", ["-ec", make, dir]);
  const a = { provider: "mock", workspace: { provider: "git", repositories }, scheduler: { workflow: "flow.js" } };
  p.write("agent-compose.yml", JSON.stringify({ name: "p", agents: { a } }));
  await p.cli("up", "--driver", "local");
  return p;
}

/** Each has ended, after two jobs that cost something. */
async function withPulls(count) {
  const p = await deployed(1);
  const db = new Sqlite(join(p.home, "state.db"));
  const numbers = `WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})`;
  db.exec(`${numbers} INSERT INTO pulls (id, project, agent, repository, branch, title, number, url, state)
      SELECT n, 'p', 'a', 'example.com/team/app', 'agent/' || n, 'A fix', n, 'https://example.com/' || n, iif(n % 3, 'merged', 'closed') FROM numbers;
    INSERT INTO pull_jobs SELECT id, id || round FROM pulls, (SELECT 'a' AS round UNION SELECT 'b');
    INSERT INTO ledger SELECT 'p', '2026-01-01', 'a', 0, job_id, '', 'fix', 'm', 0.5, '{}' FROM pull_jobs;`);
  db.close();
  return p;
}

async function measure(places, work) {
  try {
    await work(...places);
  } finally {
    for (const p of places) {
      await p.cli("daemon", "stop");
      p.remove();
    }
  }
}

async function pageOfPulls(many, few) {
  const executablePath = spawnSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();
  if (!executablePath) return console.log("not measured: the page needs chromium on the PATH");
  const browser = await chromium.launch({
    executablePath,
    args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
  });
  const opening = (p) => async () => {
    const server = p.start([CLI, "ui", "--no-open"]);
    const [[url], tab] = await Promise.all([once(server.stdout, "data"), browser.newPage()]);
    const began = performance.now();
    await tab.goto(String(url).trim().replace("#/", "#/projects/p/pulls"));
    await tab.waitForFunction(() => document.querySelector("tbody tr")).finally(() => server.kill());
    const ms = performance.now() - began;
    await tab.close();
    return { ms };
  };
  ratioRow("its page", await compare(5, opening(many), opening(few)).finally(() => browser.close()), 2);
}

export default async function team() {
  await measure([await withPulls(5000), await withPulls(50)], async (many, few) => {
    const list = (p) => () => p.cli("pulls");
    ratioRow("pulls, with 5,000 against 50", await compare(5, list(many), list(few)), 2);
    await pageOfPulls(many, few);
  });
  await measure([await deployed(100), await deployed(10)], async (many, few) => {
    const invoke = (p) => () => p.cli("scheduler", "invoke", "a");
    ratioRow("an invoke, over 100 repositories against 10", await compare(1, invoke(many), invoke(few)), 12);
  });
}
