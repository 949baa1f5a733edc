import { chmodSync, chownSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { dockerTest, dockerWorld } from "./rigs/docker.js";
import { META } from "./rigs/world.js";

const FOLDER = "my work: 项目, v2";

dockerTest.each(["docker", "local"])(
  "a read-only project with an odd name, and a very long home with one too, work on %s",
  async (driver) => {
    const w = dockerWorld({
      [`${FOLDER}/agent-compose.yml`]: `name: odd
agents:
  a:
    provider: mock
    workspace: {provider: file, path: 数据 a}
    scheduler: {workflow: "流 程: 1.js", sandbox_policy: sticky}`,
      [`${FOLDER}/数据 a/note.txt`]: "found",
      [`${FOLDER}/流 程: 1.js`]: `${META}await agent("x"); return (await shell("cat note.txt || true")).stdout;`,
    });
    const user = { uid: 4244, gid: 4244, cwd: join(w.dir, FOLDER) };
    for (const path of [w.base, w.env.HOME]) chownSync(path, user.uid, user.gid);
    chmodSync(user.cwd, 0o555);
    const home = join(w.base, "家: a, b", "long-".repeat(30), "long-".repeat(30));
    const options = { ...user, env: { AGENT_COMPOSE_HOME: home } };
    const before = readdirSync(user.cwd, { recursive: true });
    try {
      await w.ok(["up", "--driver", driver], options);
      const job = await w.json(["scheduler", "invoke", "a"], options);
      expect(JSON.parse(job.result_json ?? "{}").result, job.error).toBe("found");
      expect((await w.json(["workflow", "resume", job.runs[0].run_id], options)).cachedCount).toBe(1);
      const onHost = await w.json(["workflow", "run", "流 程: 1.js", "--mock", "--allow-shell"], options);
      expect(onHost.status).toBe("completed");
      expect(readdirSync(user.cwd, { recursive: true })).toEqual(before);
    } finally {
      await w.cli(["down"], options);
      await w.cli(["daemon", "stop"], options);
    }
  },
);
