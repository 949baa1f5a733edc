// `node bench/public-runs.mjs REPOSITORY FOLDER` tells how many answers are reused from day to day, and whether any is stale.
// The folder has mini-swe-agent's `*.traj.json` files of that repository's SWE-bench tasks.
import { execFileSync, spawnSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { codexPlace, offline } from "./real-codex.mjs";
import { META, row } from "./rig.mjs";

const DAYS = 5;
const READS = /^(cat|find|grep|head|ls|nl|sed -n|tail|wc)\b(?!.*([<>;&`]|\$\(|-exec|-delete|xargs))[^\n]*$/;

function commandsOf(file) {
  const replies = JSON.parse(readFileSync(file, "utf8")).messages.filter(({ role }) => role === "assistant");
  const all = replies.flatMap(({ content }) => /```bash\n(.*?)\n```/s.exec(content)?.[1] ?? []);
  return all
    .map((command) => command.replaceAll("/testbed", "."))
    .filter((command) => READS.test(command) && !/ [/~]/.test(command));
}

/** The commit before the task's fix, and the last of each following day that has one. */
function daysOf(repository, file) {
  const log = (...args) =>
    execFileSync("git", ["-C", repository, "log", "--first-parent", "--reverse", "--format=%H %cs", ...args], {
      encoding: "utf8",
    })
      .split("\n")
      .filter(Boolean)
      .map((line) => line.split(" "));
  const [[fix] = []] = log("--grep", `#${/(\d+)\.traj/.exec(file)[1]}\\b`);
  return fix
    ? [`${fix}^`, ...[...new Map(log(`${fix}^..HEAD`).map(([commit, day]) => [day, commit])).values()].slice(0, DAYS)]
    : [];
}

/** The judge runs the commands itself. It leaves out a listing's sizes and times, and the order of a search. */
function viewOf(commands, cwd) {
  return JSON.stringify(
    commands.map((command) => {
      const { stdout, stderr } = spawnSync("bash", ["-c", command], { cwd, encoding: "utf8", maxBuffer: 2 ** 28 });
      const lines = (stdout + stderr).split("\n");
      if (/^ls .*-\w*l/.test(command)) return lines.map((line) => line.split(/ +/).toSpliced(1, 7));
      return /^(find|grep .*-\w*r)/.test(command) ? lines.sort() : lines;
    }),
  );
}

export default async function publicRuns(repository, folder) {
  const counts = { pairs: 0, holding: 0, reused: 0, stale: 0 };
  for (const file of readdirSync(folder).filter((name) => name.endsWith(".traj.json"))) {
    const [commands, views] = [commandsOf(join(folder, file)), []];
    const flow = { "../flow.js": `${META}return agent("Look.", { cache: "30d" });` };
    const p = await codexPlace(
      flow,
      () => commands,
      () => String(views.push(viewOf(commands, p.dir)) - 1),
    );
    execFileSync("git", ["clone", "-q", "--shared", "--no-checkout", repository, p.dir]);
    let latest;
    for (const commit of daysOf(repository, file)) {
      execFileSync("git", ["-C", p.dir, "checkout", "-qf", commit]);
      const { result, cachedCount, agents } = await p.json("workflow", "run", "../flow.js");
      const now = viewOf(commands, p.dir);
      if (latest !== undefined) {
        const holds = views[latest] === now;
        counts.pairs++;
        counts.holding += holds;
        counts.reused += holds && cachedCount;
        counts.stale += views[result] !== now;
        if (holds && !cachedCount) console.log(`${file}: ${agents[0].reason}`);
      }
      latest = result;
    }
    p.remove();
  }
  row("stale answers", counts.stale, "", { goal: 0, detail: `in ${counts.pairs} pairs of days` });
  const detail = `${counts.reused} of ${counts.holding}`;
  row("reused, of the answers that still held", (100 * counts.reused) / counts.holding, "%", {
    goal: 90,
    least: true,
    detail,
  });
}

if (process.argv[1]?.endsWith("public-runs.mjs"))
  offline(import.meta.url, ...process.argv.slice(2).map((path) => resolve(path)));
