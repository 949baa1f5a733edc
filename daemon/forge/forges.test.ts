import { createServer } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { forgeAt } from "../../test/rigs/forge-stand-in.js";
import { serve } from "../../test/rigs/model-server.js";
import { forgeOf } from "./forges.js";

const PLACE = { on: "issue", number: 7 };
const comment = (id) => ({ id, html_url: "c", body: "b", user: null, created_at: "2020-01-01T00:00:00Z" });

test("pages are followed, and one that has not changed is not sent again", async () => {
  const { forge, requests } = await forgeAt("github", (_method, { searchParams }, _count, headers) => {
    const page = searchParams.get("page");
    const given = { etag: `"${page}"`, ...(page === "1" && { link: '<https://wrong.invalid>; rel="next"' }) };
    return headers["if-none-match"] === given.etag
      ? [304, "", { etag: given.etag }]
      : [200, [comment(Number(page))], given];
  });
  const [first, second] = [await forge.comments(PLACE), await forge.comments(PLACE)];
  expect([first.map(({ id }) => id), second]).toEqual([["comment-1", "comment-2"], first]);
  expect(requests.map(({ headers }) => headers["if-none-match"])).toEqual([undefined, undefined, '"1"', '"2"']);
});

test.each([
  [429, {}, { "retry-after": "0" }],
  [403, { message: "You have exceeded a secondary rate limit" }, { "retry-after": "0" }],
  [403, {}, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1" }],
])("a rate limit is waited out (%#)", async (...limit) => {
  const { forge } = await forgeAt("github", (_method, _url, count) => (count === 1 ? limit : [comment(1)]));
  expect(await forge.comments(PLACE)).toHaveLength(1);
});

test("a poll does not wait for a rate limit, and asks nothing until that has passed", async () => {
  const { forge, requests } = await forgeAt("gitlab", () => [429, {}, { "retry-after": "600" }], {
    failsAtLimit: true,
  });
  await expect(forge.openPulls()).rejects.toThrow("limits the token's requests: until 2");
  await expect(forge.openPulls()).rejects.toThrow("limits the token's requests");
  expect(requests).toHaveLength(1);
});

test("a reply of another shape is named", async () => {
  await expect((await forgeAt("gitea", () => [200, "<html>"])).forge.openPulls()).rejects.toThrow(
    "/pulls cannot be read",
  );
});

test.each(["github", "gitlab", "gitea"])("%s is reached through HTTPS_PROXY", async (forge) => {
  const asked = [];
  const proxy = createServer().on("connect", ({ url }, socket) =>
    socket.end(asked.push(url) && "HTTP/1.1 502 No\r\n\r\n"),
  );
  onTestFinished(() => vi.unstubAllEnvs());
  for (const name of ["HTTPS_PROXY", "https_proxy", "npm_config_https_proxy"])
    vi.stubEnv(name, `http://127.0.0.1:${proxy.address()?.port ?? (await serve(proxy))}`);
  const choice = { url: "https://forge.invalid/team/app", forge, tokenFor: () => "made-up" };
  await expect((await forgeOf(choice, new AbortController().signal)).openPulls()).rejects.toThrow("answered 502");
  expect(asked).toEqual(["forge.invalid:443"]);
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
    pathname.includes("/app/") ? [301, {}, { location: pathname.replace("/app/", "/new/") }] : comment(1),
  );
  await forge.add(PLACE, "Hello");
  const { method, url, body } = requests.at(-1);
  expect([method, url.pathname, body]).toEqual(["POST", `${path}/new/issues/7/comments`, { body: "Hello" }]);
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
