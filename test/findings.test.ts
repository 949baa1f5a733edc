import { expect, test } from "vitest";
import { withCode } from "./rigs/code.js";
import { world } from "./rigs/world.js";

/**
 * A repository whose reviewer reports each line `BUG NAME [SEVERITY] [HIDDEN]`, unless it is hidden. Its verifier confirms a
 * claim while any file has that bug, and no file says `GUARD NAME`.
 */
function reviewed(files) {
  const w = withCode(world(files));
  w.agents.behave(({ prompt, fs }) => {
    const [, file] = /Your part: the file \["(.*?)"\]/.exec(prompt) ?? [];
    const [, name] = /"summary": "BUG (\w+)/.exec(prompt) ?? [];
    if (prompt.includes("Earlier reviews found"))
      return { same: new RegExp(`"id": "(\\w+)",[^}]*"BUG ${name} `).exec(prompt)?.[1] ?? "none" };
    if (prompt.includes("Another reviewer claims")) {
      const all = fs.readdirSync(".").flatMap((one) => (one.endsWith(".js") ? fs.readFileSync(one, "utf8") : []));
      const holds = all.join().includes(`BUG ${name}`) && !all.join().includes(`GUARD ${name}`);
      const [, severity] = /"severity": "(\w+)"/.exec(prompt);
      return { verdict: holds ? "confirmed" : "false-positive", severity, confidence: 1, reason: "seen" };
    }
    if (!file) return { summary: "sum" };
    const lines = fs.readFileSync(file, "utf8").split("\n");
    return {
      findings: lines.flatMap((text, at) =>
        [...text.matchAll(/(BUG \w+)\b(?! HIDDEN)/g)].map(([, bug]) => ({
          ...{ file, line: at + 1, summary: `${bug} at ${at}`, evidence: text },
          severity: lines.includes("GRAVE") ? "blocker" : "high",
        })),
      ),
    };
  });
  const night = async (files = {}, ...flags) => {
    w.write(files);
    const run = await w.json(["workflow", "run", "nightly-review", ...flags]);
    return { ...run, ...run.result, idOf: (file) => run.result.findings.find((one) => one.file === file).id };
  };
  const dismiss = ({ runId, idOf }, file, ...flags) => w.ok(["workflow", "dismiss", runId, idOf(file), ...flags]);
  return { w, night, dismiss };
}

test("findings keep their ids when their lines move, and the report counts each kind", async () => {
  const { w, night, dismiss } = reviewed({ "a.js": "ok\nBUG one\n", "b.js": "BUG two\n", "c.js": "BUG three\n" });
  const first = await night();
  await dismiss(first, "c.js");
  const moved = "moved\ndown\nby\nmany\nlines\nok\nBUG one\n";
  const second = await night({ "a.js": moved, "b.js": "fixed\n", "c.js": "\nBUG three\n", "e.js": "BUG four\n" });
  expect(second).toMatchObject({
    findings: [
      { id: first.idOf("a.js"), line: 7, status: "open" },
      { file: "e.js", status: "new" },
    ],
    fixed: [{ id: first.idOf("b.js") }],
    dismissed: [{ id: first.idOf("c.js") }],
  });
  const { stdout } = await w.ok(["workflow", "report", second.runId]);
  expect(stdout).toContain("1 new, 1 still open, 1 fixed, 1 dismissed.");
});

test("a night after no change launches nothing, and --fail-on counts open findings", async () => {
  const { w, night } = reviewed({ "a.js": "BUG one\n", "b.js": "BUG two\n" });
  await night();
  w.launched();
  expect(await w.cli(["workflow", "run", "nightly-review", "--fail-on", "High"])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("2 findings of severity high"),
  });
  expect(w.launched()).toEqual([]);
});

test("a finding that the finder misses stays open until a verifier says that it is fixed", async () => {
  const { night } = reviewed({ "a.js": "BUG one\n", "b.js": "ok\n" });
  const id = (await night()).idOf("a.js");
  expect(await night({ "a.js": "BUG one HIDDEN\n" })).toMatchObject({ findings: [{ id, status: "open" }], fixed: [] });
  expect(await night({ "b.js": "GUARD one\n" })).toMatchObject({ findings: [], fixed: [{ id }] });
  expect(await night()).toMatchObject({ findings: [], fixed: [] });
});

test("a finding that was mended in another file is fixed, though the finder reports it again", async () => {
  const { night } = reviewed({ "a.js": "BUG one\n", "b.js": "ok\n" });
  const id = (await night()).idOf("a.js");
  expect(await night({ "b.js": "GUARD one\n" })).toMatchObject({ findings: [], refuted: [], fixed: [{ id }] });
});

test("a finding whose file is gone stays open while its defect is elsewhere", async () => {
  const { w, night } = reviewed({ "a.js": "BUG one\n" });
  const id = (await night()).idOf("a.js");
  w.sh("git rm -q a.js");
  expect(await night({ "b.js": "moved\nBUG one HIDDEN\n" })).toMatchObject({ findings: [{ id }], fixed: [] });
});

test("a review of other paths leaves a finding as it was", async () => {
  const { night } = reviewed({ "a.js": "BUG one\n", "b.js": "ok\n" });
  const id = (await night()).idOf("a.js");
  expect(await night({}, "--arg", "paths=b.js")).toMatchObject({ findings: [], fixed: [] });
  expect(await night()).toMatchObject({ findings: [{ id, status: "open" }] });
});

test.each([
  ["on the next line", "BUG one\nBUG two\n"],
  ["on the same line", "BUG one, BUG two\n"],
  ["in its place", "BUG two\n"],
])("a dismissal does not hide another defect %s", async (_where, text) => {
  const { night, dismiss } = reviewed({ "a.js": "BUG one\n" });
  await dismiss(await night(), "a.js");
  const { findings } = await night({ "a.js": text });
  expect(findings).toMatchObject([{ summary: expect.stringContaining("BUG two"), status: "new" }]);
});

test("a dismissal does not hide the same defect once it is graver", async () => {
  const { night, dismiss } = reviewed({ "a.js": "BUG one\n" });
  await dismiss(await night(), "a.js");
  const graver = await night({ "a.js": "BUG one\nGRAVE\n" });
  expect(graver).toMatchObject({ findings: [{ severity: "blocker", status: "new" }], dismissed: [] });
  expect(await night()).toMatchObject({ findings: [{ id: graver.idOf("a.js"), status: "open" }] });
});

test("dismiss --undo brings a finding back", async () => {
  const { night, dismiss } = reviewed({ "a.js": "BUG one\n" });
  const first = await night();
  await dismiss(first, "a.js");
  expect(await night()).toMatchObject({ findings: [], dismissed: [{ id: first.idOf("a.js") }] });
  await dismiss(first, "a.js", "--undo");
  expect(await night()).toMatchObject({ findings: [{ id: first.idOf("a.js"), verdict: "confirmed" }], dismissed: [] });
});

test.each([
  ["by-reads", { reason: "not cached: files changed: a.js" }],
  ["by-file", { status: "cached" }],
])("with no traces, reuse=%s says what a change to another file does", async (reuse, other) => {
  const { night } = reviewed({ "a.js": "ok\n", "b.js": "ok\n" });
  const first = await night({}, "--arg", `reuse=${reuse}`);
  expect(JSON.stringify(first).includes("--arg reuse=by-file")).toBe(reuse === "by-reads");
  const { agents } = await night({ "a.js": "changed\n" }, "--arg", `reuse=${reuse}`);
  expect(agents.slice(0, 2)).toMatchObject([{ reason: "not cached: files changed: a.js" }, other]);
});

test("fix --from leaves out what has been dismissed since the review", async () => {
  const { w, night, dismiss } = reviewed({ "a.js": "BUG one\n", "b.js": "BUG two\n", "c.js": "BUG three\n" });
  const first = await night();
  await dismiss(first, "b.js");
  w.agents.behave(({ prompt, fs }) =>
    prompt.startsWith("Review")
      ? { approved: true, summary: "fine" }
      : (fs.writeFileSync("fixed", "") ?? { summary: "Fixed", caveats: [], question: "", answers: [] }),
  );
  const flags = ["--allow-shell", "-a", "test=test -e fixed", "-a", "publish=false"];
  const { result } = await w.json(["workflow", "run", "fix", "--from", first.runId, ...flags]);
  expect(result.fixes).toMatchObject(
    ["a.js", "c.js"].map((file) => ({ name: `finding-${first.idOf(file)}`, status: "fixed" })),
  );
});

test("the first night of 3,000 files is not stopped by the limit on calls", async () => {
  const w = withCode(world(Object.fromEntries(Array.from({ length: 3000 }, (_, n) => [`src/${n}.js`, "ok\n"]))));
  w.write({ "answers.yml": '- { label: "find:*", reply: { findings: [] } }' });
  const { result } = await w.json([
    "workflow",
    "run",
    "nightly-review",
    "-a",
    "paths=src/*",
    "--answers",
    "answers.yml",
  ]);
  expect(result).toMatchObject({ findings: [], failedCalls: [] });
});
