import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, test } from "vitest";
import { ODW_COMPANIONS, TWO_CALLS } from "./rigs/dialect-files.js";
import { standIn } from "./rigs/stand-in.js";
import { eventually, META, ROOT, world } from "./rigs/world.js";

test.each(Object.keys(TWO_CALLS))(
  "%s is killed, and workflowFile() resumes it with no finished call repeated",
  async (file) => {
    const w = world({ ...TWO_CALLS, ...ODW_COMPANIONS });
    const codex = standIn(w, async ({ prompt, until }) => {
      if (prompt.includes("<two>")) await until("go");
      return { findings: [] };
    });
    const asked = () => codex.launches().map(({ prompt }) => /<\w+>/.exec(prompt)[0]);
    const running = w.cli(["workflow", "run", file, "--run-id", "first", "-p", "codex", "--agent-profile", "helper"]);
    await eventually(() => expect(asked()).toEqual(["<one>", "<two>"]));
    running.kill("SIGKILL");
    await running;
    codex.release("go");

    const options = { resumeRunId: "first", provider: "codex", agentProfiles: { helper: {} } };
    w.write({
      "resume.mjs": `import { workflowFile } from "${pathToFileURL(join(ROOT, "dist/guest/sdk.js"))}";
      console.log((await workflowFile("${file}", ${JSON.stringify(options)})).cachedCount);`,
    });
    expect(await w.exec(process.execPath, ["resume.mjs"])).toMatchObject({ stdout: "1", stderr: "" });
    expect(asked()).toEqual(["<one>", "<two>", "<two>"]);
  },
);

test("an ODW tool is reused only if it is cacheable, and the agent after it is not paid again", async () => {
  const tool = (id, more) =>
    `export default defineTool({ id: "${id}", description: "d", inputSchema: {}, ${more} run: () => process.pid });`;
  const w = world({
    ...ODW_COMPANIONS,
    ".open-dynamic-workflow/tools/plain.tool.js": tool("plain", ""),
    ".open-dynamic-workflow/tools/kept.tool.js": tool("kept", "cacheable: true,"),
    "flow.js": `${META}const pids = [await tool({ definition: "plain", args: {} }), await tool({ definition: "kept", args: {} })];
      await agent({ id: "a", prompt: "a" });
      export default pids;`,
  });
  const codex = standIn(w);
  const first = await w.json(["workflow", "run", "flow.js", "-p", "codex"]);
  const { result } = await w.json(["workflow", "resume", first.runId]);
  expect([result.map((pid, at) => pid === first.result[at]), codex.launches().length]).toEqual([[false, true], 1]);
});
