import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { COMMIT, shellOf } from "./code.js";
import { freePort, hasGitea, startGitea } from "./servers.mjs";
import { ROOT } from "./world.js";

/** One Gitea for a test file. It is there once the tests run. */
export function giteaServer(isWanted = true) {
  const server = {};
  beforeAll(async () => void (hasGitea && isWanted && Object.assign(server, await startGitea())));
  afterAll(() => server.remove?.());
  return server;
}

/** Puts a sample into a world, with a repository of these files whose webhook leads to the world's daemon. */
export async function sampleOnForge(w, gitea, sample, files, env = "") {
  const repo = await gitea.repository();
  const clone = join(w.base, "clone");
  mkdirSync(clone);
  for (const [name, text] of Object.entries(files)) writeFileSync(join(clone, name), text);
  const sh = (script) => shellOf(w)(script, clone);
  sh(`${COMMIT}; git remote add origin ${repo.login}; git push -q origin main`);

  cpSync(join(ROOT, "samples", sample), w.dir, { recursive: true });
  const [listen, secret] = [`127.0.0.1:${await freePort()}`, "made-up-webhook-secret"];
  w.write({
    ".env": `REPOSITORY_URL=${repo.url}\nFORGE_TOKEN=${gitea.token}\nWEBHOOK_SECRET=${secret}\n${env}`,
    "../home/daemon.env": `HTTP_LISTEN=${listen}\n`,
  });
  const config = { url: `http://${listen}/api/webhooks/webhook.forge`, content_type: "json", secret };
  await repo.api("POST", "/hooks", {
    type: "gitea",
    active: true,
    events: ["issues", "issue_label", "pull_request", "pull_request_sync"],
    config,
  });
  return { ...repo, sh, clone };
}
