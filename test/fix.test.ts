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
    return { summary: "Done", caveats: [], question: "", answers: [] };
  });
  const { result } = await w.json([...FIX, "--arg", "issue=a is old"]);
  expect(result.fixes[0].summary).toContain("in whole or in part: b.txt, ü.txt.");
  await w.ok(["workflow", "run", "release-diff-review", "--arg", `head=${result.fixes[0].branch}`]);
  expect(readFileSync(join(w.env.STAND_IN_DIR, "told"), "utf8")).toMatch(/-- PATH:\nb\.txt\nü\.txt\n\n/);
});

/** Runs fix with an agent that runs one of `commands` in each round. */
async function fixing(command, commands, files = {}) {
  const w = world({ "a.txt": "old\n", ...files });
  const agents = standIn(
    w,
    ({ prompt, data, fs }) => {
      if (prompt.startsWith("Review")) return { approved: true, summary: "Fine." };
      const rounds = `${process.env.STAND_IN_DIR}/rounds`;
      fs.appendFileSync(rounds, ".");
      process.getBuiltinModule("node:child_process").execSync(data[fs.statSync(rounds).size - 1]);
      return { summary: "Done", caveats: [], question: "", answers: [] };
    },
    commands,
  );
  const sh = shellOf(w);
  sh(COMMIT);
  const { result, error } = await w.json([...FIX, "--arg", `test=${command}`, "--arg", "issue=a is old"]);
  const prompts = agents.take().filter((prompt) => !prompt.startsWith("Review"));
  return { fix: result?.fixes[0], error, prompts, sh };
}

const MENDS = "echo new > a.txt";
const SUITE = "if [ -e a.test.sh ]; then sh a.test.sh; fi";

test("a test command that cannot run costs no agent", async () => {
  const { error, prompts } = await fixing("no-such-program", []);
  expect([error.message, prompts]).toEqual([expect.stringContaining("cannot run"), []]);
});

test("a test that fails before the change, and in the same way after it, ends the fix after one round", async () => {
  const { fix, prompts } = await fixing("echo FAIL other in $RANDOM ms; false", [MENDS]);
  expect(fix.why).toContain("fails as it did before the change");
  expect(prompts).toEqual([expect.stringContaining("It fails before any change of yours")]);
});

test.each([
  ["adds a test that fails on the base", "echo grep new a.txt > a.test.sh", true],
  ["adds a test that shows nothing", "echo true > a.test.sh", false],
])("a fix with no proof is sent back once, and then %s", async (_what, command, isProved) => {
  const { fix, prompts } = await fixing(SUITE, [MENDS, command]);
  expect(fix).toMatchObject({ status: "fixed", isProved });
  expect(prompts).toHaveLength(2);
});

test("files that only the test command makes stay out of the change", async () => {
  const command = "date > report.xml; grep new a.txt";
  const { fix, sh } = await fixing(command, [`${MENDS}; ${command}`]);
  expect(sh(`git diff --name-only main ${fix.commit}`)).toBe("a.txt");
});

test("each existing test that a change deletes, skips or edits is named, and no other", async () => {
  const python = (...names) => names.map((name) => `def test_${name}():\n    assert 1\n`).join("\n");
  const files = {
    "a.test.js": ["kept", "skipped", "edited"].map((name) => `test("${name}", () => {\n  ${name}();\n});\n`).join(""),
    "test_a.py": python("kept", "marked", "gone"),
    "test_grown.py": python("kept"),
    "tests/expected.txt": "old\n",
  };
  const edits = `${MENDS}; sed -i 's/test("skipped/test.skip("skipped/; s/edited()/pass()/' a.test.js
    sed -i '/test_gone/,$d; /test_marked/i @pytest.mark.skip' test_a.py; printf '${python("new")}' >> test_grown.py; rm tests/*`;
  const { fix } = await fixing("grep new a.txt", [edits], files);
  expect(fix.touchedTests.map(({ what, path, test }) => `${what} ${test ?? path}`)).toEqual([
    "skips skipped",
    "edits edited",
    "skips test_marked",
    "deletes test_gone",
    "deletes tests/expected.txt",
  ]);
});
