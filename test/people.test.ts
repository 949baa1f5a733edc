import { spawn, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, test } from "vitest";
import { sharedViews } from "../cli/views/web/shared.js";
import { makeApi } from "../daemon/api/api.js";
import { NEEDS } from "../daemon/api/roles.js";
import { makeServices } from "../daemon/projects/services.js";
import { Home } from "../daemon/support/home.js";
import { hasChromium, openPage } from "./rigs/browser.js";
import { COMMIT, shellOf } from "./rigs/code.js";
import { composeFile, withDaemon } from "./rigs/scheduled.js";
import { freePort } from "./rigs/servers.mjs";
import { eventually, META, world } from "./rigs/world.js";

const ROLES = ["viewer", "approver", "admin"];
const SECRETS = {
  DB: "made-up-secret-of-the-agent",
  KEY: "made-up-key-of-the-model",
  FORGE: "made-up-token-of-the-forge",
};
const FLOW = `${META}const tree = await worktree(); await tree.shell("echo $DB | tee leaked; echo new > a.txt");
  await tree.change(); return approve("Ship " + args.what + "?");`;

/** A daemon with a job that waits for an answer, and a token for each role. */
async function team() {
  const host = `http://127.0.0.1:${await freePort()}`;
  const w = withDaemon(
    world(
      { "a.txt": "old", "w.js": FLOW },
      { HTTP_LISTEN: new URL(host).host, OPENAI_API_KEY: SECRETS.KEY, AGENT_COMPOSE_AUTH_TOKEN: "the-daemons-own" },
    ),
  );
  shellOf(w)(COMMIT);
  const a = {
    workspace: { provider: "git", url: ".", token: SECRETS.FORGE },
    env: { DB: { value: SECRETS.DB, secret: true } },
    scheduler: { workflow: "w.js" },
  };
  w.write(composeFile({ a }));
  await w.ok(["up", "--driver", "local"]);
  const tokens = {};
  for (const role of ROLES) tokens[role] = (await w.ok(["token", "add", `the ${role}`, "--role", role])).stdout;
  const job = await w.invoke("a", "-d", "--payload", JSON.stringify({ what: SECRETS.DB }));
  const question = await eventually(
    async () => (await w.json(["workflow", "questions"])).questions[0] ?? expect.unreachable(),
  );
  // It has a home of its own, as another machine would.
  const laptop = world();
  const as = (role, ...words) =>
    laptop.cli([...words, "--host", host], { env: { AGENT_COMPOSE_AUTH_TOKEN: tokens[role] } });
  const logs = async () => (await w.ok(["scheduler", "logs"])).stdout;
  return { ...w, host, tokens, job, question, laptop, as, logs };
}

test("each route declares a role", () => {
  const [home, logger] = [new Home(world().home), pino({ enabled: false })];
  home.make();
  const routes = [makeApi(makeServices(home, logger), () => {}), sharedViews(logger)].flatMap((app) => app.routes);
  const names = new Set(routes.map(({ method, path }) => `${method} ${path}`));
  for (const open of ["ALL /*", "GET /", "GET /healthz"]) names.delete(open);
  expect([...names].sort()).toEqual(Object.keys(NEEDS).sort());
});

test("each route refuses no token, a removed one and too low a role, and shows no secret below an admin", async () => {
  const w = await team();
  const removed = (await w.ok(["token", "add", "gone", "--role", "admin"])).stdout;
  await w.ok(["token", "rm", "gone"]);
  const real = { project: "p", agent: "a", job: w.job.id, run: w.question.runId, index: 2 };
  const send = (route, token) => {
    const [method, pattern] = route.replace("ALL", "PUT").split(" ");
    // What may change things is aimed at nothing.
    const isRead = method === "GET" && !route.endsWith("/progress");
    const path = pattern.replace(/:(\w+)/g, (_, name) => (isRead && real[name]) || "none");
    return fetch(w.host + path, {
      method,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      body: method === "GET" ? undefined : "[]",
    });
  };
  for (const [route, need] of [...Object.entries(NEEDS), ["GET /api/unlisted", "nobody"]]) {
    expect([(await send(route)).status, (await send(route, removed)).status], route).toEqual([401, 401]);
    const least = ROLES.indexOf(typeof need === "function" ? need({}) : need);
    for (const [rank, role] of ROLES.entries()) {
      const response = await send(route, w.tokens[role]);
      expect([401, 403].includes(response.status), `${route} for the ${role}`).toBe(least < 0 || rank < least);
      const text = await response.text();
      if (role !== "admin") for (const secret of Object.values(SECRETS)) expect(text, route).not.toContain(secret);
    }
  }
  expect(readFileSync(join(w.home, "state.db-wal"), "latin1")).not.toContain(w.tokens.admin);
  expect((await w.json(["token", "ls"])).tokens.map(({ role }) => role).sort()).toEqual(ROLES.toSorted());
});

test("workflow commands read and steer with --host, and each deed has a name", async () => {
  const w = await team();
  const { runId } = w.question;
  expect((await w.as("viewer", "workflow", "questions")).stdout).toContain("Ship [REDACTED]?");
  expect(JSON.parse((await w.as("viewer", "workflow", "status", runId, "--json")).stdout).waitingFor).toBe("answer");
  expect((await w.as("viewer", "workflow", "diff", runId)).stdout).toMatch(/\+new[\s\S]*\+\[REDACTED\]/);
  await w.as("viewer", "workflow", "report", runId, "--html", "run.html");
  expect(readFileSync(join(w.laptop.dir, "run.html"), "utf8")).toContain("<!doctype html>");
  expect(await w.as("viewer", "workflow", "status", "none")).toMatchObject({
    exitCode: 2,
    stderr: expect.stringContaining("no run none"),
  });
  expect((await w.as("viewer", "workflow", "approve", runId)).stderr).toContain("needs the role approver");
  expect((await w.as("approver", "workflow", "resume", runId, "--max-cost", "9")).stderr).toContain(
    "needs the role admin",
  );
  expect((await w.as("admin", "workflow", "resume", runId, "--allow-shell")).stderr).toContain(
    "does not work with --host",
  );

  expect(await w.as("approver", "workflow", "stop", runId)).toMatchObject({ exitCode: 0 });
  const next = (await w.as("approver", "workflow", "resume", runId)).stdout;
  await eventually(async () => expect((await w.as("approver", "workflow", "approve", next)).exitCode).toBe(0));
  expect((await w.as("viewer", "workflow", "logs", next, "--follow")).stdout).toContain("Status: completed");
  for (const deed of ["stopped", "resumed", "answered"])
    expect(await w.logs()).toContain(`was ${deed} by the approver`);
  const sh = shellOf(w.laptop);
  sh("git init -q");
  const branch = (await w.as("admin", "workflow", "fetch", next)).stdout;
  expect(sh(`git show ${branch}:a.txt`)).toBe("new");
});

test("failed sign-ins are limited, and lock out no person's token", async () => {
  const w = await team();
  const signIn = async (token) =>
    (await fetch(`${w.host}/session`, { method: "POST", headers: { authorization: `Bearer ${token}` } })).status;
  // The count starts again each minute.
  await eventually(async () => {
    for (let guess = 0; guess < 10; guess++) await signIn(`guess-${guess}`);
    expect([await signIn("another"), await signIn("the-daemons-own"), await signIn(w.tokens.viewer)]).toEqual([
      429, 429, 200,
    ]);
  });
});

const hasNginx = spawnSync("nginx", ["-v"]).status === 0;

test.skipIf(!hasChromium || !hasNginx)(
  "behind nginx with TLS, people sign in and get what their role allows",
  async () => {
    const w = await team();
    const port = await freePort();
    shellOf(w)(
      "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout ../key.pem -out ../cert.pem 2>&-",
    );
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
      .map((name) => `${name}_temp_path ${w.base}/nginx;`)
      .join("");
    const server = `listen 127.0.0.1:${port} ssl; ssl_certificate cert.pem; ssl_certificate_key key.pem; location /agents/ { proxy_pass ${w.host}/; }`;
    writeFileSync(
      join(w.base, "nginx.conf"),
      `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${temporary} server { ${server} } }`,
    );
    const nginx = spawn("nginx", ["-p", w.base, "-e", "stderr", "-c", "nginx.conf"], { stdio: "ignore" });
    onTestFinished(() => void nginx.kill());
    await eventually(() => expect(readFileSync(join(w.base, "nginx.pid"), "utf8")).not.toBe(""));
    const { page, button, sees, isAccessible } = await openPage(`https://127.0.0.1:${port}/agents/`, {
      ignoreHTTPSErrors: true,
    });
    const signIn = async (token) => {
      await page.getByLabel("Token").fill(token);
      await button("Sign in").click();
    };
    await signIn("wrong");
    await sees("the token is wrong");
    await isAccessible();
    await signIn(w.tokens.viewer);
    await sees("Ship [REDACTED]?");
    expect(await button("yes").count()).toBe(0);
    const [cookie] = await page.context().cookies();
    expect(cookie).toMatchObject({ httpOnly: true, secure: true, sameSite: "Strict" });
    expect(await page.evaluate(() => document.cookie + JSON.stringify(localStorage))).toBe("{}");
    const withCookie = async (headers) =>
      (await fetch(`${w.host}/page/home`, { headers: { cookie: `${cookie.name}=${cookie.value}`, ...headers } }))
        .status;
    const own = { "x-agent-compose-page": "yes" };
    expect([
      await withCookie(own),
      await withCookie({}),
      await withCookie({ ...own, "sec-fetch-site": "same-site" }),
    ]).toEqual([200, 401, 401]);
    await button("Sign out").click();
    await signIn(w.tokens.approver);
    expect(await withCookie(own)).toBe(401);
    await page.reload();
    await button("yes").click();
    await w.jobsAre(["succeeded"]);
    expect(await w.logs()).toContain("answered by the approver");
    await w.ok(["token", "rm", "the approver"]);
    await button("Sign in").waitFor();
  },
);
