import { existsSync, rmSync, statSync } from "node:fs";
import { expect } from "vitest";
import { COMMIT, shellOf } from "./code.js";
import { composeFile, withDaemon } from "./scheduled.js";
import { eventually, META } from "./world.js";

const FILES = {
  "a.txt": "old\n",
  codex: `#!/bin/sh
    echo '{"type":"item.completed","item":{"type":"agent_message","text":"ok"}}'
    echo '{"type":"turn.completed","usage":{"input_tokens":80,"output_tokens":20}}'`,
  "ask.js": `${META}const tree = await worktree(); await tree.agent("Work."); await tree.shell("cat deps > a.txt");
    return publish(await tree.change(), { branch: "agent/x", title: "T" });`,
  "run.js": `${META}return (await shell(args.command)).output;`,
};

/** Backs a busy home up, deletes it, and restores it elsewhere. `agent` has the keys that choose a driver. */
export async function movesWhole(given, agent, makeWorld) {
  const w = withDaemon(given);
  w.write(FILES);
  const sh = shellOf(w);
  sh(`chmod +x codex; ${COMMIT}; git clone -q --bare . ../remote.git`);
  const usual = {
    ...agent,
    env: { CODEX_BIN: "./codex" },
    workspace: { provider: "git", url: "../remote.git", setup: "echo made > deps" },
  };
  const agents = {
    asks: { ...usual, publish: {}, scheduler: { workflow: "ask.js" } },
    sticky: { ...usual, scheduler: { workflow: "run.js", sandbox_policy: "sticky" } },
  };
  w.write(composeFile(agents));
  await w.ok(["up"]);
  const run = async (there, command) =>
    JSON.parse(
      (await there.json(["-p", "p", "scheduler", "invoke", "sticky", "--payload", JSON.stringify({ command })]))
        .result_json,
    ).result;
  await run(w, "echo mine > mine");
  await w.invoke("asks", "-d");
  const question = await eventually(
    async () => (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable(),
  );
  const { total } = await w.json(["usage"]);
  const file = (await w.ok(["backup", "../home.tar.gz"])).stdout;
  expect(statSync(file).mode & 0o777).toBe(0o600);
  await w.ok(["down"]);
  await w.ok(["daemon", "stop"]);
  rmSync(w.home, { recursive: true });

  const next = withDaemon(makeWorld({ "agent-compose.yml": "name: p" }));
  await next.ok(["restore", file]);
  expect((await next.json(["usage"])).total).toEqual(total);
  expect((await next.ok(["workflow", "diff", question.runId])).stdout).toContain("+made");
  await eventually(async () => {
    const [{ runId, detail }] = (await next.json(["workflow", "questions"])).questions;
    expect(detail).toBe(question.detail);
    await next.ok(["workflow", "approve", runId]);
  });
  const [job] = await next.jobsAre(["succeeded"], "asks");
  expect(job.runs.at(-1)).toMatchObject({ agent_count: 1, cached_count: 1 });
  expect(sh("git -C ../remote.git show agent/x:a.txt")).toBe("made");
  expect(await run(next, "cat mine deps; git log --format=%s | wc -l")).toBe("mine\nmade\n1\n");
  expect(existsSync(w.home)).toBe(false);
}
