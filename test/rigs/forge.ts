import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { COMMIT, shellOf } from "./code.js";
import { serve } from "./model-server.js";
import { freePort, hasGitea, startGitea } from "./servers.mjs";
import { eventually, ROOT } from "./world.js";

/** One Gitea for a test file. It is there once the tests run. */
export function giteaServer(isWanted = true) {
  const server = {};
  beforeAll(async () => void (hasGitea && isWanted && Object.assign(server, await startGitea())));
  afterAll(() => server.remove?.());
  return server;
}

/** A repository of these files, with a member's clone of it and the things that people do there. */
export async function repositoryOf(w, gitea, files) {
  const repo = await gitea.repository();
  const clone = join(w.base, "clone");
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(clone, name)), { recursive: true });
    writeFileSync(join(clone, name), text);
  }
  const sh = (script) => shellOf(w)(script, clone);
  sh(`${COMMIT}; git remote add origin ${repo.login}; git push -q origin main`);
  await eventually(async () => expect((await repo.api("GET", "")).empty).toBe(false));
  const { id } = await repo.api("POST", "/labels", { name: "agent", color: "#000000" });
  const label = (number) => repo.api("POST", `/issues/${number}/labels`, { labels: [id] });
  return {
    ...{ ...repo, sh, clone, label },
    unlabel: (number) => repo.api("DELETE", `/issues/${number}/labels/${id}`),
    /** A visitor writes it, and a member labels it. */
    async issue(title, body = "") {
      const { number } = await repo.visit("POST", "/issues", { title, body });
      await label(number);
      return number;
    },
    async strangersPull() {
      const { clone_url } = await repo.visit("POST", "/forks", {});
      const fork = clone_url.replace("//", `//visitor:${gitea.visitorToken}@`);
      sh(`echo 1 > theirs; git add -A; git commit -qm theirs; git push -q ${fork} main`);
      await repo.visit("POST", "/pulls", { head: "visitor:main", base: "main", title: "Theirs" });
    },
    say: (number, body) => repo.api("POST", `/issues/${number}/comments`, { body }),
    said: async (number) => (await repo.api("GET", `/issues/${number}/comments`)).map(({ body }) => body),
    sayOnLine: (number, path, body) =>
      repo.api("POST", `/pulls/${number}/reviews`, { event: "COMMENT", comments: [{ path, new_position: 1, body }] }),
    async saidOnLines(number) {
      const all = [];
      for (let page = 1, reviews = [{}]; reviews.length > 0; page++) {
        reviews = await repo.api("GET", `/pulls/${number}/reviews?page=${page}`);
        for (const review of reviews)
          all.push(...(await repo.api("GET", `/pulls/${number}/reviews/${review.id}/comments`)));
      }
      return all;
    },
    fail: (commit, description) =>
      repo.api("POST", `/statuses/${commit}`, { state: "failure", context: "ci", description }),
    tipOf: (branch) => sh(`git ls-remote origin refs/heads/${branch} | cut -f1`),
    /** Resolves to the new commit. */
    push: (branch, command) =>
      sh(`git fetch -q; git checkout -q --detach origin/${branch}; ${command}; git add -A; git commit -qm mine
        git push -q origin HEAD:${branch}; git rev-parse HEAD`),
  };
}

/** Stands before Gitea. `before` and `after` may say to drop a request, or its answer. */
export async function proxyTo(target, { before, after }) {
  const server = createServer(async (request, response) => {
    const what = `${request.method} ${request.url}`;
    if (await before(what)) return void response.destroy();
    const outgoing = forward(
      new URL(request.url, target),
      { method: request.method, headers: request.headers },
      async (answer) => {
        if (await after?.(what)) return void response.destroy();
        answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      },
    );
    request.pipe(outgoing.on("error", () => response.destroy()));
  });
  return `http://127.0.0.1:${await serve(server)}`;
}

/** Puts a sample into a world, with a repository of these files whose webhook leads to the world's daemon. */
export async function sampleOnForge(w, gitea, sample, files, env = "") {
  const repo = await repositoryOf(w, gitea, files);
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
  return repo;
}
