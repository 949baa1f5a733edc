// The samples for Python and Go as they are, with the real codex and a scripted model, in images that have no Node.

import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, inject } from "vitest";
import { dockerTest, dockerWorld } from "./rigs/docker.js";
import { addLanguageImages } from "./rigs/docker-engine.mjs";
import { modelServer } from "./rigs/model-server.js";
import { withDaemon } from "./rigs/scheduled.js";
import { eventually, ROOT } from "./rigs/world.js";

beforeAll(() => inject("dockerHost") && addLanguageImages(inject("dockerHost")), 900_000);

/** The model runs the first line of its task as a command. `seen` gets what that printed. */
async function sample(name, beforeAnswer = async () => {}) {
  const seen = [];
  const model = await modelServer(async ({ prompt, toolOutput }) => {
    if (toolOutput === undefined) return { command: prompt.split("\n")[0] };
    seen.push(toolOutput);
    await beforeAnswer(seen);
    return "Done.";
  });
  const w = withDaemon(
    dockerWorld({ ".env": `OPENAI_API_KEY=dummy\nOPENAI_BASE_URL=${model.url}\nLLM_MODEL=scripted\n` }),
  );
  cpSync(join(ROOT, "samples", name), w.dir, { recursive: true });
  await w.ok(["up"]);
  const invoke = async (payload) => {
    const job = await w.invoke("fixer", "--payload", JSON.stringify(payload));
    expect(job.error).toBeFalsy();
    return JSON.parse(job.result_json);
  };
  return { ...w, seen, invoke };
}

dockerTest("three Python fixes run at once, and each test sees only its own edit and its own rows", async () => {
  const w = await sample("python-postgres", (seen) => eventually(() => expect(seen).toHaveLength(3), 200_000));
  const task = (name) =>
    [
      `touch src/shop/${name}.py`,
      `echo 'import pkgutil, shop; print("sees", [m.name for m in pkgutil.iter_modules(shop.__path__)], shop.items(shop.connect()))' > tests/test_${name}.py`,
      `python -c 'import shop, sys; c = shop.connect(); shop.order(c, "${name}", 1); c.connection.commit(); print(sys.executable)'`,
      "command -v node | grep -v agent-compose",
    ].join("; ");
  const { result } = await w.invoke({ tasks: ["x", "y", "z"].map(task) });
  expect(w.seen).toEqual(Array(3).fill(expect.stringMatching(/\/workspace\/\.venv\/bin\/python\s*$/)));
  for (const name of ["x", "y", "z"]) expect(result.outputs[task(name)]).toContain(`sees ['${name}'] ['${name}']`);
  expect(result).toMatchObject({ branch: expect.stringContaining("agent-compose/"), rejected: [] });
  expect(await w.containers()).toEqual([]);
});

dockerTest("a later Go job builds from the cache that set-up left in the home", async () => {
  const w = await sample("go-cache");
  const task =
    'echo "kept: $(go build -v ./... 2>&1)."; echo "empty: $(GOCACHE=/tmp/empty go build -v . 2>&1 | tail -1)."';
  await w.invoke({ task });
  const { result } = await w.invoke({ task });
  expect(w.seen[1]).toContain("kept: .\nempty: example.com/greeting.");
  expect(result.output).toMatch(/^ok.*greeting/);
  expect((await w.ok(["scheduler", "logs"])).stdout.match(/running go mod download/g)).toHaveLength(1);
});
