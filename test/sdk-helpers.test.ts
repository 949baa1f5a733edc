import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { standIn } from "./rigs/stand-in.js";
import { isAlive, ROOT, world } from "./rigs/world.js";

async function withSdk(w, body) {
  w.write({
    "main.mjs": `import runtime, { CommandError } from "${ROOT}/dist/guest/sdk.js";\nconst result = await (async () => {${body}})();\nconsole.log(JSON.stringify(result));`,
  });
  const { stdout, stderr, exitCode } = await w.exec(process.execPath, ["main.mjs"]);
  expect(exitCode, stderr).toBe(0);
  const lines = stdout.split("\n");
  return { result: JSON.parse(lines.pop()), lines };
}

test("exec, shell, log, report and env do as their callers expect", async () => {
  const w = world({}, { EMPTY: "" });
  const { result, lines } = await withSdk(
    w,
    `
    const quiet = { streamOutput: false };
    runtime.log("hi");
    return {
      cut: await runtime.exec("printf", ["%s", "$X世界"], { ...quiet, maxOutputBytes: 6 }),
      shown: (await runtime.shell("echo $X; kill -9 $$", { env: { X: "x" } })).exitCode,
      rejected: await runtime.shell("exit 3", { rejectOnFailure: true }).catch((e) => e instanceof CommandError && e.result.exitCode),
      late: await runtime.shell("sleep 600 & echo $! > pid; wait", { timeoutMs: 1500 }).catch((e) => e.message),
      absent: await runtime.exec("no-such-program").catch((e) => e.code),
      path: await runtime.report.writeMarkdown("../a/r.md", "# r", { dir: "out" }),
      empty: await (async () => runtime.env.require("EMPTY"))().catch((e) => e.message),
      ssh: await (async () => runtime.ssh.prepareConfig({}))().catch((e) => e.message),
    };`,
  );
  expect(result).toMatchObject({
    cut: { stdout: "$X世", stdoutTruncated: true, stderrTruncated: false, success: true },
    shown: 1,
    rejected: 3,
    late: expect.stringContaining("within 1500 ms"),
    absent: "ENOENT",
    path: join(w.dir, "out/r.md"),
    empty: expect.stringContaining("EMPTY"),
    ssh: expect.stringContaining("not supported"),
  });
  expect(JSON.parse(lines[0])).toMatchObject({ type: "agent-compose.runtime.log", message: "hi", payload: {} });
  expect(lines.slice(1)).toEqual(["x"]);
  expect(readFileSync(result.path, "utf8")).toBe("# r");
  expect(isAlive((await w.exec("cat", ["pid"])).stdout || "none")).toBe(false);
});

test("agent continues its conversation, and checks a reply against a schema", async () => {
  const w = world();
  const agents = standIn(w, ({ number }) => (number === 1 ? "blue" : { n: 2 }));
  const { result } = await withSdk(
    w,
    `
    const outputSchema = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
    return [await runtime.agent("a colour"), await runtime.agent("a number", { outputSchema })];`,
  );
  expect(result).toMatchObject([
    { provider: "codex", finalText: "blue", json: null, threadId: "thread-1" },
    { json: { n: 2 } },
  ]);
  expect(agents.take()[1]).toMatch(/a colour.*blue.*a number/s);
});
