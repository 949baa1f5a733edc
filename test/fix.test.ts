import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { COMMIT, shellOf } from "./rigs/code.js";
import { standIn } from "./rigs/stand-in.js";
import { world } from "./rigs/world.js";

const FIX = ["workflow", "run", "fix", "--arg", "test=true", "--arg", "publish=false", "--allow-shell"];

function project(agent = undefined) {
  const w = world({ "a.txt": "v1" });
  const agents = agent && standIn(w, agent);
  shellOf(w)(COMMIT);
  return { w, agents };
}

test("tasks that differ only late, in another script or under one id get names of their own", async () => {
  const { w } = project();
  const start = "The list of all the orders of a customer ";
  const summaries = [`${start}is empty`, `${start}is slow`, "登录失败", "支付失败"];
  const findings = [...summaries.map((summary) => ({ summary })), { id: 1, summary: "a" }, { id: 1, summary: "b" }];
  const namesFor = async (args) =>
    (await w.json([...FIX, "--mock", "--args", JSON.stringify(args)])).result.fixes.map(({ name }) => name);
  const issues = [{ title: "登录失败" }, { title: "登录失败", body: "Another" }, { title: "登录失败" }];
  const names = (await Promise.all([{ findings }, ...issues.map((issue) => ({ issue }))].map(namesFor))).flat();
  expect(new Set(names).size).toBe(8);
  expect(names.at(-1)).toBe(names.at(-3));
});

test("fix pays nothing for the findings of a rehearsal", async () => {
  const { w, agents } = project(() => "done");
  await w.ok(["workflow", "run", "bug-sweep", "--mock", "--run-id", "one"]);
  expect((await w.json([...FIX, "--from", "one"])).error.message).toContain("one was a rehearsal");
  expect(agents.take()).toEqual([]);
});

test("the reviewers of a fix and of a release are told which files a cut leaves out", async () => {
  const { w } = project(({ prompt, fs }) => {
    if (prompt.startsWith("Review a fix")) return { approved: true, summary: prompt.slice(-500) };
    if (!prompt.startsWith("Fix the problem")) {
      fs.writeFileSync(`${process.env.STAND_IN_DIR}/told`, prompt.slice(-2000));
      return { findings: [] };
    }
    for (const name of ["a.txt", "b.txt", "ü.txt"])
      fs.writeFileSync(name, "new\n".repeat(name === "b.txt" ? 30_000 : 1));
    return "done";
  });
  const { result } = await w.json([...FIX, "--arg", "issue=a is old"]);
  expect(result.fixes[0].summary).toContain("in whole or in part: b.txt, ü.txt.");
  await w.ok(["workflow", "run", "release-diff-review", "--arg", `head=${result.fixes[0].branch}`]);
  expect(readFileSync(join(w.env.STAND_IN_DIR, "told"), "utf8")).toMatch(/-- PATH:\nb\.txt\nü\.txt\n\n/);
});
