import { existsSync, readFileSync } from "node:fs";
import { createServer } from "node:http";

import { text } from "node:stream/consumers";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { serve } from "../../test/rigs/model-server.js";
import { forgeOf } from "./forges.js";

const TEXT = { title: "Title", body: "Body" };

/** `reply` gives a body, or `[status, body, headers]`. */
async function forgeAt(name, reply, path = "team/app") {
  const requests = [];
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, `http://${request.headers.host}`);
    const body = await text(request);
    requests.push({
      method: request.method,
      url,
      body: body ? JSON.parse(body) : undefined,
      authorization: request.headers.authorization,
    });
    const given = reply(request.method, url, requests.length);
    const [status, value, headers] = typeof given[0] === "number" ? given : [200, given];
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));
  });
  const url = `http://127.0.0.1:${await serve(server)}/${path}.git`;
  return {
    requests,
    forge: await forgeOf({ url, forge: name, tokenFor: () => "made-up" }, new AbortController().signal),
  };
}

async function useAll(forge, on) {
  const [pull] = await forge.pullsOf("agent/fix");
  await forge.update(pull, TEXT);
  await forge.open("agent/fix", "main", TEXT, true);
  const thread = await forge.thread(7, on);
  const own = await thread.own();
  await thread.edit(own[0], "Edited");
  await thread.add("New");
  return own;
}

// `npm test` installs it.
const GITHUB_API = new URL(
  "../../test/programs/node_modules/@octokit/openapi/generated/api.github.com.json",
  import.meta.url,
);

test.skipIf(!existsSync(GITHUB_API))(
  "GitHub gets requests that its API description allows, and its pages and rate limit are honoured",
  async () => {
    const pull = { number: 7, html_url: "u", title: "T", state: "open", head: { sha: "s" } };
    const comment = (id, user) => ({ id, html_url: "c", body: "b", user: { id: user } });
    const { forge, requests } = await forgeAt("github", (method, url, count) => {
      if (count === 1) return [403, { message: "You have exceeded a secondary rate limit" }, { "retry-after": "1" }];
      if (url.pathname.endsWith("/user")) return { id: 1 };
      if (method !== "GET") return url.pathname.includes("pulls") ? pull : comment(9, 1);
      if (url.pathname.endsWith("pulls")) return [pull];
      return url.searchParams.has("page")
        ? [comment(3, 1)]
        : [200, [comment(2, 5)], { link: `<${url}&page=2>; rel="next"` }];
    });
    expect(await useAll(forge)).toMatchObject([{ id: 3 }]);

    const api = JSON.parse(readFileSync(GITHUB_API, "utf8"));
    const ajv = new Ajv({ strict: false, validateFormats: false });
    for (const { method, url, body } of requests) {
      const fits = (path) =>
        new RegExp(`^/api/v3${path.replace(/{\w+_(id|number)}/g, "\\d+").replace(/{[^}]+}/g, "[^/]+")}$`).test(
          url.pathname,
        );
      const operation = api.paths[Object.keys(api.paths).find(fits)][method.toLowerCase()];
      const parameters = (operation.parameters ?? []).map(
        (one) => (one.$ref ? api.components.parameters[one.$ref.split("/").at(-1)] : one).name,
      );
      expect(parameters).toEqual(expect.arrayContaining([...url.searchParams.keys()]));
      const schema = operation.requestBody?.content["application/json"].schema;
      expect(!schema || ajv.validate({ ...schema, additionalProperties: false }, body), `${method} ${url}`).toBe(true);
    }
    expect(requests.find(({ body }) => body?.head).body).toEqual({
      ...TEXT,
      head: "agent/fix",
      base: "main",
      draft: true,
    });
  },
);

test("GitLab gets its own names and draft titles, and an issue is not taken for a merge request", async () => {
  const request = {
    iid: 7,
    web_url: "u",
    title: "Draft: T",
    state: "opened",
    sha: "s",
    source_project_id: 1,
    target_project_id: 1,
  };
  const reply = (method, { pathname }, count) => {
    if (count === 1) return [429, {}, { "retry-after": "0" }];
    if (pathname.endsWith("/user")) return { id: 1 };
    if (method === "GET" && pathname.endsWith("notes")) return [{ id: 3, body: "b", author: { id: 1 } }];
    return method === "GET" && pathname.endsWith("merge_requests") ? [request] : request;
  };
  const { forge, requests } = await forgeAt("gitlab", reply, "group/team/app");
  expect(await useAll(forge, "issue")).toMatchObject([{ url: "u#note_3" }]);
  const draft = { title: "Draft: Title", description: "Body" };
  expect(
    requests
      .filter(({ body }) => body)
      .map(({ method, url, body }) => [method, url.pathname.replace("/api/v4/projects/group%2Fteam%2Fapp", ""), body]),
  ).toEqual([
    ["PUT", "/merge_requests/7", draft],
    ["POST", "/merge_requests", { ...draft, source_branch: "agent/fix", target_branch: "main" }],
    ["PUT", "/issues/7/notes/3", { body: "Edited" }],
    ["POST", "/issues/7/notes", { body: "New" }],
  ]);
  await expect(forge.thread(7)).rejects.toThrow("both an issue and a merge request 7");
});

test("a server that is down is not taken for a plain remote, and a refused token is named", async () => {
  await expect(forgeAt(undefined, () => [502, "Bad Gateway"])).rejects.toThrow("answered 502");
  expect((await forgeAt(undefined, () => [404, {}])).forge).toBeUndefined();
  const { forge } = await forgeAt(undefined, () => [401, { message: "no" }]);
  await expect(forge.pullsOf("a")).rejects.toThrow("refused the token");
});

test.each([
  ["gitea", "/api/v1/repos/team"],
  ["github", "/api/v3/repos/team"],
])("%s gets a comment for a renamed repository as a POST at its new address", async (name, path) => {
  const { forge, requests } = await forgeAt(name, (_method, { pathname }) =>
    pathname.includes("/app/") ? [301, {}, { location: pathname.replace("/app/", "/new/") }] : { id: 1 },
  );
  await (await forge.thread(7)).add("Hello");
  const { method, url, body } = requests.at(-1);
  expect([method, url.pathname, body]).toEqual(["POST", `${path}/new/issues/7/comments`, { body: "Hello" }]);
});

test("GitHub is asked for the pull requests of a moved repository's new owner", async () => {
  const { forge } = await forgeAt("github", (_method, { pathname, search, searchParams }) => {
    if (pathname.includes("/team/")) return [301, {}, { location: pathname.replace("/team/", "/other/") + search }];
    if (!pathname.endsWith("pulls")) return { owner: { login: "other" } };
    return searchParams.get("head") === "other:a" ? [{ number: 7, head: {} }] : [];
  });
  expect(await forge.pullsOf("a")).toMatchObject([{ number: 7 }]);
});

test.each(["gitea", "github", undefined])(
  "a redirect to another server is named, and not followed (%s)",
  async (name) => {
    const reached = [];
    const port = await serve(createServer((request, response) => response.end(String(reached.push(request.url)))));
    const asking = forgeAt(name, () => [301, {}, { location: `http://127.0.0.1:${port}/new` }]);
    await expect(asking.then(({ forge }) => forge.pullsOf("a"))).rejects.toThrow(
      `redirects to http://127.0.0.1:${port}/new`,
    );
    expect(reached).toEqual([]);
  },
);

test.each(["git@forge.invalid:team/app.git", "ssh://git@forge.invalid:2222/team/app", "work:team/app"])(
  "%s is not taken for a plain remote unless it is called one",
  async (url) => {
    const { signal } = new AbortController();
    await expect(forgeOf({ url }, signal)).rejects.toThrow("set publish.forge");
    expect(await forgeOf({ url, forge: "git" }, signal)).toBeUndefined();
  },
);
