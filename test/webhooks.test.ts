import { createHmac } from "node:crypto";
import examples from "@octokit/webhooks-examples" with { type: "json" };
import { expect, test } from "vitest";
import { deployed } from "./rigs/scheduled.js";

async function listening(webhooks, env = {}) {
  const script = 'scheduler.on("webhook.*", (event) => event)';
  const w = await deployed(
    { a: { scheduler: { script } } },
    {},
    { top: { webhooks }, env: { HTTP_LISTEN: "127.0.0.1:0", ...env } },
  );
  const address = async () => (await w.json(["status"])).listening;
  let url = await address();
  const post = (topic, body, headers) =>
    fetch(`${url}/api/webhooks/${topic}`, {
      method: "POST",
      body,
      duplex: "half",
      headers: { "content-type": "application/json", ...headers },
    });
  const crash = async () => {
    await w.killDaemon();
    await w.ok(["ps"]);
    url = await address();
  };
  return { ...w, url, post, crash };
}

test("a delivery is stored before its 202, and fires once however often it comes", async () => {
  const w = await listening({ ci: { token: "right-token" } });
  const deliver = (body) =>
    w.post("webhook.ci", body, { authorization: "Bearer right-token", "idempotency-key": "k1", "x-job": "7" });
  const answers = await Promise.all([1, 2, 3].map(async () => (await deliver('{"n": 1}')).json()));
  await w.crash();
  const again = await deliver('{ "n":1 }');
  expect(again.status).toBe(202);
  expect(answers).toEqual(Array(3).fill(await again.json()));
  expect((await deliver('{"n": 2}')).status).toBe(409);
  const [{ result_json }] = await w.jobsAre(["succeeded"]);
  expect(JSON.parse(result_json).payload).toMatchObject({
    eventId: answers[0].event_id,
    body: { n: 1 },
    headers: { "x-job": "7" },
  });
  expect(result_json).not.toContain("right-token");
});

test("what is wrong with a delivery decides its status, and none of those fires", async () => {
  const w = await listening({
    ci: { token: "t", body_limit_bytes: 100 },
    slow: { token: "t", rate_limit_per_minute: 1 },
    github: { signature_secret: "s" },
  });
  const token = { "x-webhook-token": "t" };
  const sign = (body) => ({
    "x-hub-signature-256": `sha256=${createHmac("sha256", "s").update(body).digest("hex")}`,
    "x-github-event": "push",
  });
  const big = JSON.stringify({ text: "x".repeat(200) });
  const cases = [
    [401, "webhook.ci", "{}", {}],
    [401, "webhook.ci", "{}", { "x-webhook-token": "tt" }],
    [401, "webhook.github", '{"a": 2}', sign('{"a": 1}')],
    [404, "webhook.other", "{}", token],
    [400, "web%20hook", "{}", token],
    [400, "webhook.ci", "[]", token],
    [400, "webhook.ci", "{", token],
    [413, "webhook.ci", big, token],
    [413, "webhook.ci", new Blob([big]).stream(), token],
    [415, "webhook.ci", "{}", { ...token, "content-type": "text/plain" }],
    [202, "webhook.github", '{"a": "é"}', sign('{"a": "é"}')],
    [401, "webhook.slow", "{}", {}],
    [202, "webhook.slow", "{}", token],
    [429, "webhook.slow", "{}", token],
  ];
  const statuses = [];
  for (const [, ...request] of cases) statuses.push((await w.post(...request)).status);
  expect(statuses).toEqual(cases.map(([status]) => status));
  const jobs = await w.jobsAre(["succeeded", "succeeded"]);
  expect(jobs.map((job) => job.trigger_source)).toEqual(["webhook.github.push", "webhook.slow"]);
  expect((await fetch(`${w.url}/api/projects`, { headers: { authorization: "Bearer undefined" } })).status).toBe(401);
});

test("over TCP, all but webhooks and /healthz needs the daemon's token", async () => {
  const w = await listening({ ci: { token: "t" } }, { AGENT_COMPOSE_AUTH_TOKEN: "daemon-token" });
  const get = (path, token) => fetch(w.url + path, { headers: { authorization: `Bearer ${token}` } });
  await w.post("webhook.ci", '{"n": 1}', { "x-webhook-token": "t" });
  await w.jobsAre(["succeeded"]);
  expect(await (await fetch(`${w.url}/healthz`)).json()).toEqual({ status: "ok" });
  expect((await get("/metrics", "t")).status).toBe(401);
  expect(await (await get("/metrics", "daemon-token")).text()).toContain(
    'agent_compose_jobs_total{project="p",agent="a",status="succeeded"} 1',
  );
  expect(await (await get("/api/events?limit=20", "daemon-token")).json()).toMatchObject({
    total: 1,
    items: [{ topic: "webhook.ci", payload: { body: { n: 1 } } }],
  });
  expect((await get("/api/webhook-sources/x", "daemon-token")).status).toBe(501);

  const remote = (AGENT_COMPOSE_AUTH_TOKEN) =>
    w.cli(["--host", w.url, "run", "a", "--command", "echo far"], {
      env: { AGENT_COMPOSE_HOME: `${w.base}/elsewhere`, AGENT_COMPOSE_AUTH_TOKEN },
    });
  expect(await remote("daemon-token")).toMatchObject({ exitCode: 0, stdout: "far" });
  expect(await remote("wrong")).toMatchObject({ exitCode: 3, stderr: expect.stringContaining("token") });
});

test("GitHub's deliveries are taken as a form or as JSON, and its ping starts no job", async () => {
  const w = await listening({ github: { signature_secret: "s" } });
  const exampleOf = (event) => examples.find(({ name }) => name === event).examples[0];
  const deliver = async (event, isForm) => {
    const payload = JSON.stringify(exampleOf(event));
    const body = isForm ? `${new URLSearchParams({ payload })}` : payload;
    const { status } = await w.post("webhook.github", body, {
      "x-hub-signature-256": `sha256=${createHmac("sha256", "s").update(body).digest("hex")}`,
      "x-github-event": event,
      "x-github-delivery": crypto.randomUUID(),
      ...(isForm && { "content-type": "application/x-www-form-urlencoded" }),
    });
    return status;
  };
  const statuses = [
    await deliver("ping", true),
    await deliver("ping"),
    await deliver("pull_request", true),
    await deliver("push"),
  ];
  expect(statuses).toEqual([200, 200, 202, 202]);
  const jobs = await w.jobsAre(["succeeded", "succeeded"]);
  expect(jobs.map(({ result_json }) => JSON.parse(result_json).payload.body)).toEqual(
    ["pull_request", "push"].map(exampleOf),
  );
});

test("GitLab's deliveries need only its secret token", async () => {
  const w = await listening({ gitlab: { signature_secret: "s" } });
  const deliver = async (token) =>
    (
      await w.post("webhook.gitlab", '{"object_kind": "note"}', {
        "x-gitlab-token": token,
        "x-gitlab-event": "Note Hook",
      })
    ).status;
  expect([await deliver("wrong"), await deliver("s")]).toEqual([401, 202]);
  const [{ result_json }] = await w.jobsAre(["succeeded"]);
  expect(JSON.parse(result_json).topic).toBe("webhook.gitlab.note");
});
