import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { world } from "./rigs/world.js";

async function repository() {
  const w = world({ "a.js": "one\n" });
  const git = (...args) =>
    w.exec("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { reject: true });
  await git("init", "--initial-branch=main");
  await git("add", ".");
  await git("commit", "-m", "first");
  await git("tag", "v1");
  w.write({ "a.js": "two\n" });
  await git("commit", "-am", "second");
  return w;
}

test("each built-in runs on mock through its four phases, and leaves the repository clean", async () => {
  const w = await repository();
  const names = ["bug-sweep", "workflows/bug-sweep-deep.workflow.js", "release-diff-review", "security-auth-review"];
  for (const run of await Promise.all(
    names.map((name) => w.json(["workflow", "run", name, "--adapter", "simulate"])),
  )) {
    expect([...new Set(run.agents.map(({ phase }) => phase))]).toEqual(["find", "verify", "probe", "synthesize"]);
    const verifiers = run.agents.filter(({ phase }) => phase === "verify");
    expect(verifiers).toHaveLength(run.result.findings.length + run.result.refuted.length);
    expect(readFileSync(join(w.runDir(run.runId), "final.md"), "utf8")).toContain("the findings are made up");
  }
  expect(readdirSync(w.dir)).toEqual([".git", "a.js"]);
});

test("a review merges duplicates, keeps refuted findings apart, and tells of failed calls in every format", async () => {
  const w = world();
  const codex = standIn(w, ({ prompt, fail }) => {
    const found = (file, line, summary, severity = "low") => ({ file, line, summary, severity, evidence: "seen" });
    if (prompt.includes("Your part: logic"))
      return { findings: [found("./my a.js", 3, "overflow <b>"), found("b.js", 9, "harmless")] };
    if (prompt.includes("Your part: places"))
      return {
        findings: [found("my a.js", 3, "wraps"), found("my a.js", 5, "wraps too"), found("c.js", 1, "obscure")],
      };
    if (prompt.includes("Your part: exported")) return fail("finder broke");
    if (prompt.includes("Your part:")) return { findings: [] };
    if (prompt.includes("groups of numbers")) return { duplicates: [[1, 3, 4, 3], [3]] };
    if (prompt.includes("For each of them")) return { plans: [{ number: 1, plan: "run it" }] };
    if (prompt.includes("one paragraph")) return { summary: "Fix the overflow." };
    if (prompt.includes("obscure")) return fail("verifier broke");
    return {
      verdict: prompt.includes("harmless") ? "false-positive" : "confirmed",
      severity: "high",
      confidence: 1,
      reason: "traced",
    };
  });
  const flags = ["--run-id", "r", "--model-map", "verify=small", "--permissions", "full", "--concurrency", "4"];
  const { stdout } = await w.ok(["workflow", "run", "bug-sweep", ...flags]);
  expect(stdout).toMatch(
    /2 calls failed.*Fix the overflow.*## Confirmed.*overflow \\<b\\>.*my a\.js:3.*run it.*## Not verified.*obscure.*## Refuted.*harmless.*## Failed calls.*finder broke.*verifier broke/s,
  );
  const launches = codex.launches().map(({ argv }) => argv.join(" "));
  expect(launches.filter((argv) => argv.includes("small"))).toHaveLength(3);
  expect(launches.filter((argv) => !argv.includes("read-only"))).toEqual([]);

  const report = async (format) => JSON.parse((await w.ok(["workflow", "report", "r", "--format", format])).stdout);
  expect((await report("json")).findings).toMatchObject([
    {
      line: 3,
      foundBy: ["runtime-correctness", "data-contracts"],
      evidence: ["seen", "Also reported as: wraps", "Also reported as: wraps too"],
    },
    { verdict: "unverified" },
  ]);
  const place = { artifactLocation: { uri: "my%20a.js" }, region: { startLine: 3 } };
  expect((await report("sarif")).runs[0]).toMatchObject({
    results: [{ level: "error", locations: [{ physicalLocation: place }] }, { level: "note" }],
    invocations: [{ executionSuccessful: false }],
  });
});

test("release-diff-review shows its finders the diff, and pays nothing for a wrong or empty range", async () => {
  const w = await repository();
  const codex = standIn(w, ({ fail }) => fail("down"));
  const review = (args) => w.json(["workflow", "run", "release-diff-review", "--args", JSON.stringify(args)]);
  const [wrong, empty] = await Promise.all([review({ base: "--output=x" }), review({ base: "main", head: "v1" })]);
  expect(wrong.error.message).toContain('there is no commit "--output=x"');
  expect(empty.result.summary).toContain("Nothing changed");
  expect(codex.take()).toEqual([]);
  expect((await review({})).error.message).toContain("every finder failed");
  expect(codex.take()[0]).toMatch(/from v1 .*-one\n\+two/s);
});
