// The world outside the soak's daemon: a model, a chat with a person in it, and a repository. Each keeps its own books.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "../test/rigs/servers.mjs";
import { startGitHub } from "./github.mjs";
import { META, row } from "./rig.mjs";

/** Each reply of the model then costs one cent. */
const prices = { soak: { input: 100, output: 0 } };
const REPLY = {
  model: "soak",
  choices: [{ message: { content: "ok" }, finish_reason: "stop" }],
  usage: { prompt_tokens: 100, completion_tokens: 1 },
};

/** Each job leaves a mark in its pooled checkouts, and fails if it finds another's. */
export const FIX = `${META}const job = (await shell("printenv AGENT_COMPOSE_JOB_ID")).stdout.trim();
const mark = "set -e; test -e ~/made; test -z $(grep -v " + job + " deps/made); echo " + job + " >> deps/made; sleep 2";
await shell(mark, { rejectOnFailure: true });
const tree = await worktree();
await tree.shell(mark + "; echo " + job + " > job.txt", { rejectOnFailure: true });
return publish(await tree.change(), { branch: "agent/" + job, title: "A fix" });`;

export const ANSWER = `${META}for (const { id, number, body, isNew } of args.subject.thread)
  if (isNew) await comment(number, (await shell(["sh", "-c", "sleep 1; echo Answer to $0.", body])).stdout, { replyTo: id });
return 1;`;

/** Three issues, on which a member keeps commenting. */
async function startConversation(p) {
  const github = await startGitHub(p.base);
  const repo = github.repository("app");
  const numbers = [repo.issue(), repo.issue(), repo.issue()].map(({ number }) => number);
  const asked = [];
  const answersTo = (body) => repo.comments.filter((one) => one.body.includes(`Answer to ${body}.`)).length;
  return {
    keys: repo.keys,
    close: github.close,
    ask: () => asked.push(repo.say(numbers[asked.length % numbers.length], `question ${asked.length}`).body),
    async settle() {
      for (let waited = 0; !asked.every(answersTo) && waited < 120; waited++) await sleep(1000);
    },
    check() {
      assert.deepEqual(
        asked.filter((body) => answersTo(body) !== 1),
        [],
        "a comment has no answer, or several",
      );
      assert.equal(repo.comments.length, 2 * asked.length + numbers.length, "a subject has more than its status");
      row("comments on subjects, each answered once", asked.length, "");
    },
  };
}

export async function startOutside(p) {
  const conversation = await startConversation(p);
  const books = { served: 0, messages: new Map(), repeats: 0 };
  /** The daemon may be dead just then. */
  const sayYes = async (link) => {
    while (server.listening && !(await fetch(link, { method: "POST", body: "choice=0" }).catch(() => false)))
      await sleep(500);
  };
  const server = createServer(async (request, response) => {
    const body = await json(request).catch(() => undefined);
    if (!body) return void response.destroy();
    if (request.url !== "/chat") {
      books.served++;
      return void response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(REPLY));
    }
    if (books.messages.has(body.id)) books.repeats++;
    else if (body.kind === "waiting") void sayYes(body.link);
    books.messages.set(body.id, body);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const [origin, listener] = [`http://127.0.0.1:${server.address().port}`, `127.0.0.1:${await freePort()}`];
  Object.assign(p.env, { OPENAI_BASE_URL: `${origin}/v1`, OPENAI_API_KEY: "made-up", HTTP_LISTEN: listener });

  const repository = join(p.base, "repository.git");
  const git = (...args) => execFileSync("git", ["-C", repository, ...args], { encoding: "utf8", input: "" }).trim();
  execFileSync("git", ["init", "-q", "--bare", "-b", "main", repository]);
  git(
    "branch",
    "main",
    git("-c", "user.name=soak", "-c", "user.email=soak@example.invalid", "commit-tree", "-m", "Start", git("mktree")),
  );
  appendFileSync(join(repository, "config"), "[core]\nlogAllRefUpdates = always\n");

  const notify = [{ url: `${origin}/chat`, on: ["failed", "waiting", "result"] }];
  return {
    keys: { prices, notify, public_url: `http://${listener}` },
    fixer: {
      workspace: { provider: "git", url: repository, setup: "mkdir deps; touch deps/made ~/made" },
      services: { db: { image: p.agent.image, command: "sleep 600", healthcheck: { test: "true" } } },
      publish: {},
    },
    conversation,
    close() {
      server.close().closeAllConnections();
      conversation.close();
    },
    async check(succeeded) {
      const fixes = succeeded.filter((job) => job.agent_name === "fixer");
      await checkMessages(books, succeeded, fixes);
      checkChanges(git, fixes);
      await checkCents(p, books);
      conversation.check();
    },
  };
}

/** Each job tells of its end, and one that publishes also of its question and its branch. */
async function checkMessages(books, succeeded, fixes) {
  const { messages } = books;
  const due = [...succeeded, ...fixes].map(({ id }) => `result ${id}`).concat(fixes.map(({ id }) => `waiting ${id}`));
  for (let waited = 0; messages.size < due.length && waited < 60; waited++) await sleep(1000);
  assert.deepEqual(
    [...messages.values()].map(({ kind, jobId }) => `${kind} ${jobId}`).sort(),
    due.sort(),
    "a message is missing or repeated",
  );
  row("messages, each under one id", messages.size, "", { detail: `${books.repeats} came twice` });
}

function checkChanges(git, fixes) {
  const branches = git("for-each-ref", "--format=%(refname:lstrip=3)", "refs/heads/agent").split("\n");
  assert.deepEqual(branches.sort(), fixes.map(({ id }) => id).sort(), "a change is missing");
  for (const id of branches) {
    const pushes = git("reflog", "show", `agent/${id}`).split("\n").length;
    assert.deepEqual(
      [git("show", `agent/${id}:job.txt`), git("rev-list", "--count", `main..agent/${id}`), pushes],
      [id, "1", 1],
      "a change is wrong or repeated",
    );
  }
  row("changes, each approved and pushed once", branches.length, "");
}

/** A request that was in flight at a kill was served, and reached no agent. The ledger may or may not have it. */
async function checkCents(p, { served }) {
  const received = readFileSync(join(p.mounted, "replies"), "utf8").split("\n").length - 1;
  const cents = Math.round((await p.json("usage")).total.costUsd * 100);
  assert(
    received > 0 && received <= cents && cents <= served,
    `the ledger has ${cents} cents for ${received} to ${served} replies`,
  );
  row("cents in the ledger", cents, "", { detail: `${served} replies were served, and ${received} reached an agent` });
}
