import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { COMMIT, shellOf } from "./rigs/code.js";
import { giteaServer } from "./rigs/forge.js";
import { freePort, hasGitea } from "./rigs/servers.mjs";
import { standIn } from "./rigs/stand-in.js";
import { CLI, eventually, ROOT, world } from "./rigs/world.js";

const gitea = giteaServer();

test.skipIf(!hasGitea)(
  "the commands of docs/team.md lead from an empty server to a pull request that names its approver",
  async () => {
    const w = world({
      "../source/sum.js": "a - b\n",
      "../source/package.json": '{"scripts": {"test": "grep -F + sum.js"}}',
    });
    standIn(w, ({ prompt, fs }) => {
      if (prompt.startsWith("Review a fix")) return { approved: true, summary: "It adds now." };
      fs.writeFileSync("sum.js", "a + b\n");
      return { summary: "It adds.", caveats: [], question: "", answers: [] };
    });
    const [app, api, listen] = [await gitea.repository(), await gitea.repository(), `127.0.0.1:${await freePort()}`];
    shellOf(w)(`${COMMIT}; git push -q ${app.login} main; git push -q ${api.login} main`, join(w.base, "source"));
    const page = readFileSync(join(ROOT, "docs/team.md"), "utf8")
      .replaceAll("127.0.0.1:7410", listen)
      .replaceAll("https://agents.example.com", `http://${listen}`)
      .replace("https://git.example.com/team/app", app.url)
      .replace("https://git.example.com/team/api", api.url)
      .replace("--repo app", `--repo ${/app-\d+/.exec(app.url)}`)
      .replace('"$HOME/agent-compose"', w.home)
      .replace(/^agent-compose up$/m, "$& --driver local");
    const blocks = (language) =>
      [...page.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, "gms"))].map(([, code]) => code);
    const [start, deploy, invite, answer, backUp, ...rest] = blocks("sh");
    expect(rest).toEqual([]);
    mkdirSync(join(w.base, "bin"));
    symlinkSync(CLI, join(w.base, "bin/agent-compose"));
    w.env.PATH = `${join(w.base, "bin")}:${w.env.PATH}`;
    const type = async (commands, env) => {
      const done = await w.exec("bash", ["-ec", commands], { env });
      expect(done.exitCode, `${commands}\n${done.stderr}`).toBe(0);
      return done.stdout;
    };

    await type(start);
    const { CODEX_BIN, STAND_IN_DIR } = w.env;
    w.write({
      ".env": `FORGE_TOKEN=${gitea.token}\n`,
      "agent-compose.yml": `${blocks("yaml")[0]}variables: ${JSON.stringify({ CODEX_BIN, STAND_IN_DIR })}`,
    });
    await type(deploy);
    expect(await type(invite)).toContain("approver");
    const { runId } = await eventually(
      async () => (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable(),
    );
    expect(await type(answer.replace("run_1f0c", runId), { AGENT_COMPOSE_HOME: join(w.base, "laptop") })).toContain(
      "+a + b",
    );
    const pull = await eventually(async () => (await app.api("GET", "/pulls"))[0] ?? expect.unreachable());
    expect(pull.body).toContain("by ann");
    expect(await api.api("GET", "/pulls")).toEqual([]);
    await w.ok(["workflow", "logs", runId, "--follow"]);

    await type(backUp);
    const restored = { env: { AGENT_COMPOSE_HOME: join(w.env.HOME, "restored") } };
    onTestFinished(async () => void (await w.cli(["daemon", "stop"], restored)));
    expect((await w.json(["pulls"], restored)).pulls).toMatchObject([{ number: pull.number, state: "open" }]);
  },
);
