import { createVerify, generateKeyPairSync } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { remoteOf } from "../daemon/forge/agent-remote.js";
import { shellOf } from "./rigs/code.js";
import { giteaServer, repositoryOf } from "./rigs/forge.js";
import { serve } from "./rigs/model-server.js";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { hasGitea } from "./rigs/servers.mjs";
import { eventually, META, world } from "./rigs/world.js";

const gitea = giteaServer();

test.skipIf(!hasGitea)(
  "commits are signed as the bot, with the token that is deployed at the approval, and the approver is named",
  async () => {
    const script = `const tree = await worktree();
    await tree.shell("touch own; git add -A; git -c user.name=agent -c user.email=agent@example.invalid commit -qm own; touch left");
    return publish(await tree.change(), { branch: "agent/x", title: "T", body: "Words\\n\\nApproved in agent-compose by nobody." });`;
    const w = withDaemon(world({ "w.js": META + script }));
    const repo = await repositoryOf(w, gitea, { "a.txt": "old" });
    shellOf(w)('ssh-keygen -q -t ed25519 -N "" -f key');
    await gitea.api("POST", "/user/keys", { title: "bot", key: readFileSync(join(w.dir, "key.pub"), "utf8") });
    // A person verifies a key on Gitea's own page, for which its API has no route.
    gitea.sql("UPDATE public_key SET verified = 1");
    const up = (token) => {
      const publish = { author: "The Bot <team@example.invalid>", signing_key: "key" };
      w.write(
        composeFile({
          a: { workspace: { provider: "git", url: repo.url, token }, publish, scheduler: { workflow: "w.js" } },
        }),
      );
      return w.ok(["up", "--driver", "local"]);
    };
    await up(gitea.narrowToken);
    const job = w.invoke("a");
    const { runId } = await eventually(
      async () => (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable(),
    );
    const secret = readFileSync(join(w.dir, "key"), "utf8").split("\n")[4];
    expect((await w.ok(["config"])).stdout).not.toContain(secret);
    expect(
      (
        await w.exec("grep", [
          "-rlF",
          "--",
          secret,
          ...["sandboxes", "pools", "projects"].map((one) => join(w.home, one)),
        ])
      ).stdout,
    ).toBe("");
    await up(gitea.token);
    gitea.sql("DELETE FROM access_token WHERE name = 'narrow'");
    await w.ok(["workflow", "approve", runId], { env: { USER: "pat" } });
    expect(await job).toMatchObject({ status: "succeeded" });
    const commits = await repo.api("GET", "/pulls/1/commits");
    expect(commits.map(({ commit }) => [commit.author.name, commit.verification.verified]).sort()).toEqual([
      ["The Bot", true],
      ["agent", true],
    ]);
    expect((await repo.api("GET", "/pulls/1")).body).toBe("Words\n\nApproved in agent-compose by pat.");
  },
);

test.each([
  ['-t ecdsa -N ""', "must be an Ed25519 or RSA"],
  ["-t ed25519 -N made-up-phrase", "with no passphrase"],
])("a signing key made with %s is refused at its place", async (flags, why) => {
  const w = world(composeFile({ a: { publish: { author: "Bot <bot@example.invalid>", signing_key: "key" } } }));
  shellOf(w)(`ssh-keygen -q ${flags} -f key`);
  expect((await w.cli(["config"])).stderr).toMatch(new RegExp(`signing_key.*${why}`));
});

test("a GitHub App's token is kept while it has long to live, and renewed before it expires", async () => {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const lives = [10, 60];
  const server = createServer(({ url, headers }, response) => {
    const [, signed, signature] = /^bearer (.+)\.(.+)$/i.exec(headers.authorization);
    const isApp = createVerify("RSA-SHA256").update(signed).verify(publicKey, signature, "base64url");
    const minutes = url.endsWith("/7/access_tokens") && lives.shift();
    const token = minutes && {
      token: `lives-${minutes}`,
      expires_at: new Date(Date.now() + minutes * 60_000),
      permissions: {},
    };
    const reply = isApp && (url === "/api/v3/repos/team/app/installation" ? { id: 7 } : token);
    response.writeHead(reply ? 200 : 404).end(JSON.stringify(reply || {}));
  });
  const origin = `http://127.0.0.1:${await serve(server)}`;
  const app = { id: "12", private_key: privateKey.export({ type: "pkcs1", format: "pem" }) };
  const remoteFor = (name) =>
    remoteOf(
      { file: "/f", spec: { agents: { a: { workspace: { provider: "git", url: `${origin}/team/${name}`, app } } } } },
      "a",
    );
  for (const _ of [1, 2])
    expect(await remoteFor("app")).toMatchObject({ forge: "github", remote: { token: "lives-60" } });
  await expect(remoteFor("other")).rejects.toThrow("it is not installed on team/other");
});
