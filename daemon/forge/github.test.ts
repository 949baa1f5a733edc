// The server answers with the examples of GitHub's own API description, and each request is held to that description.

import { existsSync, readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { forgeAt } from "../../test/rigs/forge-stand-in.js";
import { markFor } from "./marks.js";

// `npm test` installs it.
const DESCRIPTION = new URL(
  "../../test/programs/node_modules/@octokit/openapi/generated/api.github.com.json",
  import.meta.url,
);
const api = existsSync(DESCRIPTION) && JSON.parse(readFileSync(DESCRIPTION, "utf8"));
const described = test.skipIf(!api);
const resolved = (one) =>
  one.$ref
    ?.split("/")
    .slice(1)
    .reduce((part, key) => part[key], api) ?? one;

function operationOf(method, { pathname }) {
  const fits = (path) =>
    new RegExp(
      `^/api/v3${path
        .replace(/{\w+_(id|number)}/g, "\\d+")
        .replace(/ref\/{ref}$/, "ref/.+")
        .replace(/{[^}]+}/g, "[^/]+")}$`,
    ).test(pathname);
  return Object.entries(api.paths).find(([path, one]) => fits(path) && one[method.toLowerCase()])?.[1][
    method.toLowerCase()
  ];
}

function exampleOf(method, url) {
  const { responses } = operationOf(method, url);
  const { examples } = resolved(responses[200] ?? responses[201]).content["application/json"];
  const { value } = resolved(examples.default ?? Object.values(examples)[0]);
  return value.$ref ? resolved(value).value : value;
}

/** `change` may give another reply, and gets the example. */
async function github(change = () => undefined) {
  const { forge, requests } = await forgeAt("github", (method, url) => {
    const lastEdit = { lastEditedAt: "2020-01-01T00:00:00Z", editor: { login: "visitor" } };
    const thread = {
      isResolved: true,
      resolvedBy: { login: "member" },
      comments: { nodes: [{ fullDatabaseId: "8" }] },
    };
    const reviewThreads = { pageInfo: { hasNextPage: false, endCursor: null }, nodes: [thread] };
    if (url.pathname === "/api/graphql")
      return { data: { repository: { issue: lastEdit, pullRequest: { reviewThreads } } } };
    return change(url.pathname, () => exampleOf(method, url)) ?? exampleOf(method, url);
  });
  const ajv = new Ajv({ strict: false, validateFormats: false });
  function checkRequests() {
    for (const { method, url, body } of requests.filter((one) => one.url.pathname.startsWith("/api/v3"))) {
      const { parameters = [], requestBody } = operationOf(method, url);
      expect(parameters.map((one) => resolved(one).name)).toEqual(expect.arrayContaining([...url.searchParams.keys()]));
      const schema = requestBody?.content["application/json"].schema;
      expect(!schema || ajv.validate({ ...schema, additionalProperties: false }, body), `${method} ${url}`).toBe(true);
    }
  }
  return { forge, requests, checkRequests };
}

described("pull requests and comments are written as GitHub takes them", async () => {
  const { forge, requests, checkRequests } = await github();
  const [text, place] = [
    { title: "Title", body: "Body" },
    { on: "pull", number: 7 },
  ];
  const [pull] = await forge.pullsOf("agent/fix");
  await forge.update(pull, text);
  expect(await forge.open("agent/fix", "main", text, true)).toMatchObject({
    number: 1347,
    branch: "new-topic",
    base: "master",
  });
  const [comment] = await forge.comments(place);
  expect((await forge.self())(comment.author)).toBe(true);
  await forge.edit(place, comment, "Edited");
  await forge.add(place, "New");
  const [review, inline] = await forge.reviews(7);
  expect([review, inline]).toMatchObject([
    { verdict: "approved" },
    { id: "inline-10", path: "file1.txt", line: 2, thread: "8" },
  ]);
  await forge.add(place, "Reply", inline);
  expect(requests.at(-1).url.pathname).toMatch(/pulls\/7\/comments\/8\/replies$/);
  expect(requests.find(({ body }) => body?.head).body).toEqual({
    ...text,
    head: "agent/fix",
    base: "main",
    draft: true,
  });
  checkRequests();
});

described("an issue is read with who labelled and edited it, and a pull request is not taken for one", async () => {
  const { forge, checkRequests } = await github((path, example) => {
    if (path.endsWith("/issues")) return [example()[0], { ...example()[0], number: 2, pull_request: undefined }];
    return path.endsWith("/events") ? [{ ...example()[0], event: "labeled", label: { name: "agent" } }] : undefined;
  });
  const issues = await forge.issuesWith("agent");
  expect(issues).toMatchObject([{ number: 2, labels: ["bug"], isOpen: true }]);
  expect(await forge.historyOf(issues[0])).toMatchObject({
    labelled: [{ label: "agent", by: { name: "octocat" } }],
    edits: [{ by: { name: "visitor" } }],
  });
  expect(await forge.issue(1)).toBeUndefined();
  expect([await forge.pull(1), ...(await forge.openPulls())]).toMatchObject([{ isFork: false }, { isFork: false }]);
  expect(await forge.isMember(issues[0].author)).toBe(true);
  expect(await forge.tipOf("release/1")).toMatch(/^\w{40}$/);
  checkRequests();
});

described(
  "statuses and check runs are both checks, and a job's log is fetched from where it lies, with no token",
  async () => {
    const storage = await forgeAt("github", () => [200, `${"early\n".repeat(100_000)}it failed`]);
    await storage.forge.logOf("1");
    const { forge, checkRequests } = await github((path, example) => {
      if (path.endsWith("/logs")) return [302, "", { location: `${storage.requests[0].url.origin}/log` }];
      if (!path.endsWith("/check-runs")) return undefined;
      return { check_runs: [{ ...example().check_runs[0], conclusion: "timed_out", app: { slug: "github-actions" } }] };
    });
    const checks = await forge.checksOf("abc");
    expect(checks.map(({ state }) => state)).toEqual(["passed", "passed", "failed"]);
    expect(await forge.logOf(checks[2].job, "abc")).toMatch(/^[\s\S]{1000,40000}it failed$/);
    expect(storage.requests[1].headers.authorization).toBeUndefined();
    checkRequests();
  },
);

described("a token that may not read check runs gets the jobs of Actions", async () => {
  const { forge, checkRequests } = await github((path) => (path.endsWith("/check-runs") ? [403, {}] : undefined));
  expect((await forge.checksOf("abc")).at(-1)).toMatchObject({ name: "build", state: "passed", job: "399444496" });
  checkRequests();
});

described("a moved repository is asked for its new owner's pull requests", async () => {
  const { forge, requests } = await github((path) =>
    path.includes("/team/") ? [301, {}, { location: path.replace("/team/", "/octocat/") }] : undefined,
  );
  await forge.pullsOf("a");
  expect(requests.at(-2).url.searchParams.get("head")).toBe("octocat:a");
});

described("a review and a status are written as GitHub takes them, and refused comments go into the body", async () => {
  let reviews = 0;
  const { forge, requests, checkRequests } = await github((path) =>
    path.endsWith("/reviews") && reviews++ === 0 ? [422, {}] : undefined,
  );
  const pull = await forge.pull(1);
  const paths = { path: "new.js", oldPath: "old.js" };
  const comments = [
    { ...paths, line: 2, oldLine: 1, body: "stays" },
    { ...paths, oldLine: 5, body: "removed" },
  ];
  await forge.submit(pull, comments, (refused) => `${refused.length} refused`);
  expect(requests.slice(1).map(({ body }) => body)).toMatchObject([
    {
      event: "COMMENT",
      commit_id: pull.commit,
      comments: [
        { line: 2, side: "RIGHT" },
        { path: "new.js", line: 5, side: "LEFT" },
      ],
    },
    { body: "2 refused", comments: [] },
  ]);
  await forge.setStatus(pull, pull.commit, { name: "n", state: "error", description: "d" });
  await forge.edit({ on: "pull", number: 1 }, { id: "inline-10", path: "new.js" }, "Edited");
  expect(requests.at(-1).url.pathname).toMatch(/pulls\/comments\/10$/);
  checkRequests();
});

described("a thread of one of our findings is read with who has resolved it", async () => {
  const body = `A finding\n\n${markFor("a", "review", { key: "k" })}`;
  const { forge } = await github((path, example) =>
    path.endsWith("/comments") ? [{ ...example()[0], body }] : undefined,
  );
  expect((await forge.reviews(7)).at(-1).resolvedBy.name).toBe("member");
});
