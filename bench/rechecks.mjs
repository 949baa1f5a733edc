// What a second review pays for, and what its rechecks and traces cost.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { makeRepository, pathOf } from "./code.mjs";
import { codexPlace } from "./real-codex.mjs";
import { compare, META, ratioRow, row } from "./rig.mjs";

const CALLS = 300;
const FLOW = `${META}for (const n of args.inTurn ?? []) await agent("file-" + n + ".js", { cache: "1d" });
return pipeline(args.atOnce ?? [], (n) => agent("file-" + n + ".js", { cache: "1d" }));`;
const upTo = (count) => Array.from({ length: count }, (_, number) => number);

/** Each agent reads its own file and the next. */
async function reviewed(files, work) {
  const stepsFor = (prompt) => {
    const number = Number([...prompt.matchAll(/file-(\d+)\.js/g)].at(-1)[1]);
    return [number, (number + 1) % CALLS].map((one) => `cat ${pathOf(one)}`);
  };
  const p = await codexPlace({ "../flow.js": FLOW }, stepsFor, () => '{"findings": []}');
  const paid = async (...words) => {
    const before = p.model.requests;
    const { ms } = await p.cli("workflow", "run", ...words);
    return { ms, requests: p.model.requests - before };
  };
  try {
    makeRepository(p.dir, files);
    const flow = (args) => paid("../flow.js", "--args", JSON.stringify(args));
    return await work({ ...p, paid, flow, edit: (number) => appendFileSync(join(p.dir, pathOf(number)), "\n") });
  } finally {
    p.remove();
  }
}

async function secondReview(p) {
  const first = await p.paid("nightly-review");
  const stored = readdirSync(p.home, { recursive: true }).filter((path) => /answers\/\w+\.json$/.test(path));
  const bytes = stored.reduce((sum, path) => sum + statSync(join(p.home, path)).size, 0);
  const detail = `${Math.round(bytes / stored.length)} bytes each`;
  row("traces on disk / their tool results and replies", bytes / p.model.bytes, "x", { goal: 1.2, detail });
  for (const number of [10, 110, 210]) p.edit(number);
  const { requests } = await p.paid("nightly-review");
  // Two agents read each file, and each makes three requests.
  row("requests of a second review, 3 of 300 files changed", requests, "", {
    goal: 18,
    detail: `against ${first.requests}`,
  });
}

async function secondPush(p) {
  const git = (...args) =>
    execFileSync("git", ["-C", p.dir, "-c", "user.name=bench", "-c", "user.email=bench@example.invalid", ...args]);
  const pushed = (numbers) => {
    for (const number of numbers) p.edit(number);
    git("commit", "-qam", "Edit");
    return p.paid("pull-request-review", "--arg", "base=main");
  };
  git("switch", "-qc", "topic");
  const [first, second] = [await pushed(upTo(40)), await pushed([7])];
  const detail = `${second.requests} against ${first.requests}`;
  row("requests after a push to 1 of a pull's 40 files", (100 * second.requests) / first.requests, "%", {
    goal: 10,
    detail,
  });
}

/** Ten in turn, less a run with no call. */
async function oneRecheck(p) {
  const inTurn = upTo(10);
  await p.flow({ inTurn });
  const provider = `model_providers.own={name="own",base_url="${p.env.OPENAI_BASE_URL}",env_key="OPENAI_API_KEY"}`;
  const settings = [
    provider,
    "model_provider=own",
    "analytics.enabled=false",
    "check_for_update_on_startup=false",
    "features.plugins=false",
  ];
  const bare = ["exec", "--json", "--sandbox", "read-only", ...settings.flatMap((one) => ["-c", one])];
  const rechecks = async () => {
    const [all, none] = [await p.flow({ inTurn }), await p.flow({})];
    assert.equal(all.requests, 0);
    return { ms: (all.ms - none.ms) / inTurn.length };
  };
  const launches = async () => {
    let ms = 0;
    for (const n of inTurn) ms += (await p.run([...bare, `file-${n}.js`], { program: p.env.CODEX_BIN })).ms;
    return { ms: ms / inTurn.length };
  };
  ratioRow("one recheck / the bare program", await compare(3, rechecks, launches), 1.3);
}

async function allReused(p) {
  await p.flow({ atOnce: upTo(CALLS) });
  p.edit(CALLS + 1);
  const { ms, requests } = await p.flow({ atOnce: upTo(CALLS) });
  assert.equal(requests, 0);
  return ms;
}

export default async function rechecks() {
  await reviewed(CALLS, oneRecheck);
  await reviewed(CALLS, secondReview);
  await reviewed(CALLS, secondPush);
  const [few, many] = [await reviewed(10_000, allReused), await reviewed(100_000, allReused)];
  const detail = `${many.toFixed(0)} ms against ${few.toFixed(0)} ms`;
  ratioRow("300 reused calls on 100,000 files / on 10,000", { ratio: many / few, detail }, 2);
}
