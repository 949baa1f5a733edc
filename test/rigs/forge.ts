import { cpSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer, request as forward } from "node:http";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect } from "vitest";
import { COMMIT, shellOf } from "./code.js";
import { serve } from "./model-server.js";
import { hasGitea, startGitea } from "./servers.mjs";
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
  async function reviews(number, page = 1) {
    const some = await repo.api("GET", `/pulls/${number}/reviews?page=${page}`);
    return some.length > 0 ? [...some, ...(await reviews(number, page + 1))] : [];
  }
  return {
    ...{ ...repo, sh, clone, label, reviews },
    unlabel: (number) => repo.api("DELETE", `/issues/${number}/labels/${id}`),
    /** A visitor writes it, and a member labels it. */
    async issue(title, body = "") {
      const { number } = await repo.visit("POST", "/issues", { title, body });
      await label(number);
      return number;
    },
    /** Resolves to a way to push more to it. */
    async strangersPull(command = "echo 1 > theirs") {
      const { clone_url } = await repo.visit("POST", "/forks", {});
      const fork = clone_url.replace("//", `//visitor:${gitea.visitorToken}@`);
      const push = (edit) =>
        sh(
          `${edit}; git add -A; git commit -qm theirs --allow-empty; git push -qf ${fork} HEAD:main; git rev-parse HEAD`,
        );
      push(command);
      await repo.visit("POST", "/pulls", { head: "visitor:main", base: "main", title: "Theirs", body: "Their words" });
      return push;
    },
    say: (number, body) => repo.api("POST", `/issues/${number}/comments`, { body }),
    said: async (number) => (await repo.api("GET", `/issues/${number}/comments`)).map(({ body }) => body),
    sayOnLine: (number, path, body) =>
      repo.api("POST", `/pulls/${number}/reviews`, { event: "COMMENT", comments: [{ path, new_position: 1, body }] }),
    async saidOnLines(number) {
      const commentsOf = ({ id }) => repo.api("GET", `/pulls/${number}/reviews/${id}/comments`);
      return (await Promise.all((await reviews(number)).map(commentsOf))).flat();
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

/** Puts a sample into a world, with a repository of these files. */
export async function sampleOnForge(w, gitea, sample, files) {
  const repo = await repositoryOf(w, gitea, files);
  cpSync(join(ROOT, "samples", sample), w.dir, { recursive: true });
  w.write({ ".env": `REPOSITORY_URL=${repo.url}\nFORGE_TOKEN=${gitea.token}\n` });
  return repo;
}
