import { expect } from "vitest";
import { COMMIT, shellOf } from "./rigs/code.js";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { movesWhole } from "./rigs/moving.js";
import { withDaemon } from "./rigs/scheduled.js";
import { META } from "./rigs/world.js";

dockerTest(
  "--sandbox runs a workflow in a container on a copy of this folder, and a resume after down has its changes",
  async () => {
    const script = `${META}await shell("echo made > c.txt; mkdir out; echo built > out/app");
    return (await shell(args)).output;`;
    const w = dockerWorld({ "a.txt": "v1\n", ".gitignore": "out/\n", "w.js": script });
    const sh = shellOf(w);
    sh(`${COMMIT}; echo dirty > a.txt; echo KEY=1 > .env`);
    const { stdout, stderr } = await w.ok([
      "workflow",
      "run",
      "w.js",
      "--sandbox",
      "--args",
      '"ls -A; cat a.txt; touch /.agent-compose-source/x 2>&-"',
      "--run-id",
      "one",
    ]);
    expect(stdout).toBe(".git\n.gitignore\na.txt\nc.txt\nout\nw.js\ndirty\n");
    expect(stderr).toContain("Fetch: agent-compose workflow fetch one");
    const { project } = await w.json(["workflow", "status", "one"]);
    await w.ok(["-p", project, "sandbox", "prune", "--force"]);
    expect(
      (await w.json(["workflow", "resume", "one", "--args", '"cat c.txt out/app; ls /.agent-compose-source/x 2>&-"']))
        .result,
    ).toBe("made\nbuilt\n");
    await w.ok(["workflow", "fetch", "one"]);
    expect(sh("git status --short; git diff --name-only main agent-compose/one/workspace")).toBe(
      "M a.txt\n?? .env\nc.txt",
    );
    await w.ok(["-p", project, "down"]);
  },
);

dockerTest(
  "set-up may have a wider network than its agent, which cannot alter the result; a mounted workspace hides its keys",
  async () => {
    const scheduler = (command) => ({
      script: `function main() { return scheduler.shell(${JSON.stringify(command)}).output; }`,
    });
    const agents = {
      a: {
        network: "none",
        workspace: { provider: "git", url: ".", setup: "ls /sys/class/net > seen", setup_network: "open" },
        scheduler: scheduler(
          "grep -c eth0 seen; ls /sys/class/net; touch /opt/agent-compose-set-ups/*/seen 2>&- || echo refused",
        ),
      },
      b: {
        workspace: { provider: "file", path: ".", mode: "mount", read_only: true },
        scheduler: scheduler("cat a.txt .env; touch x 2>&- || echo refused"),
      },
    };
    const w = withDaemon(dockerWorld({ "a.txt": "v1\n", "agent-compose.yml": JSON.stringify({ agents }) }));
    shellOf(w)(`${COMMIT}; echo KEY=1 > .env`);
    await w.ok(["up"]);
    expect(JSON.parse((await w.invoke("a")).result_json)).toBe("1\nlo\nrefused\n");
    expect(JSON.parse((await w.invoke("b")).result_json)).toBe("v1\nrefused\n");
  },
);

dockerTest("a backup of a home with containers is restored on another path", () =>
  movesWhole(dockerWorld(), { image: BASE_IMAGE }, dockerWorld),
);
