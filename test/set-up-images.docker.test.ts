import { expect } from "vitest";
import { BASE_IMAGE, dockerTest, dockerWorld } from "./rigs/docker.js";
import { composeFile, main, withDaemon } from "./rigs/scheduled.js";
import { eventually } from "./rigs/world.js";

function project(workspace, agent = {}, files = {}) {
  const a = {
    ...{ image: BASE_IMAGE, provider: "mock", network: "none" },
    workspace: { provider: "file", path: "app", ...workspace },
    ...main("return scheduler.shell(payload).output", { sandbox_policy: "sticky" }),
    ...agent,
  };
  const w = withDaemon(dockerWorld({ ...composeFile({ a }), "app/go.sum": "one\n", ...files }));
  const sh = async (script) => {
    const job = await w.invoke("a", "--payload", JSON.stringify(script));
    expect(job.error).toBeFalsy();
    return JSON.parse(job.result_json);
  };
  const images = () => w.docker.listImages({ all: true, filters: { label: [`agent-compose.home=${w.home}`] } });
  return { ...w, sh, images };
}

dockerTest(
  "sandboxes get what set-up made outside the checkout, but not its network or a variable's value",
  async () => {
    const [secret, plain] = [crypto.randomUUID(), crypto.randomUUID()];
    const setup = `mkdir ~/.m2; echo home > ~/.m2/x; echo system > /usr/local/x; echo volume > /cache/x
    git config --global my.key git; echo "$TOKEN" > ~/.npmrc; echo "$PLAIN"`;
    const w = project(
      { setup, setup_network: { allow: ["example.invalid"] } },
      {
        image: "agent-compose-test/with-volume",
        build: ".",
        env: { TOKEN: { value: secret, secret: true }, PLAIN: plain },
      },
      { Dockerfile: `FROM ${BASE_IMAGE}\nVOLUME /cache\n` },
    );
    await w.ok(["up"]);
    const look = 'cat ~/.m2/x /usr/local/x /cache/x; git config my.key; echo "proxy: $HTTP_PROXY"';
    expect(await w.sh(look)).toBe("home\nsystem\nvolume\ngit\nproxy: \n");
    expect((await w.ok(["scheduler", "logs"])).stdout).toContain("not kept: /root/.npmrc");

    const image = await w.docker.getImage((await w.images())[0].Id).inspect();
    expect(JSON.stringify(image)).not.toMatch(new RegExp(`${secret}|${plain}`));
    const found = await w.exec("grep", [
      "-rl",
      "-e",
      secret,
      "-e",
      plain,
      "-e",
      "^system$",
      image.GraphDriver.Data.UpperDir,
    ]);
    expect(found.stdout).toBe(`${image.GraphDriver.Data.UpperDir}/usr/local/x`);
    await w.ok(["down"]);
    expect(await w.images()).toEqual([]);
  },
);

dockerTest(
  "a sticky sandbox moves to a new set-up's image, the old one goes, and one that is lost is made again",
  async () => {
    const w = project({ setup: "cp go.sum /made; date +%N >> /made" });
    await w.ok(["up"]);
    const first = await w.sh("echo mine > note; cat /made");
    expect(await w.sh("cat /made")).toBe(first);
    w.write({ "app/go.sum": "two\n" });
    expect(await w.sh("head -1 /made; cat note")).toBe("two\nmine\n");
    await w.ok(["up"]);
    await eventually(async () => expect(await w.images()).toHaveLength(1));

    const { sandbox_id: id } = (await w.json(["ps"])).sandboxes[0];
    await w.ok(["stop", id]);
    await w.docker.getImage((await w.images())[0].Id).remove();
    expect((await w.ok(["run", "a", "--sandbox", id, "--command", "head -1 /made"])).stdout).toBe("two");
  },
);
