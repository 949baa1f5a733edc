// Stands in for GitHub: git over HTTP, and the part of its API that subjects need. Like GitHub, it counts no reply of 304.
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";

const user = { id: 1, login: "team" };
const now = () => new Date().toISOString().replace(/\.\d+/, "");

function repositoryIn(dir) {
  const git = (...args) => execFileSync("git", ["-C", dir, ...args], { encoding: "utf8", input: "" }).trim();
  execFileSync("git", ["init", "-q", "--bare", "-b", "main", dir]);
  const who = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"];
  const main = git(...who, "commit-tree", "-m", "Start", git("mktree"));
  git("branch", "main", main);
  const [items, comments] = [[], []];
  const made = (fields) => ({
    user,
    html_url: "http://forge.invalid",
    created_at: now(),
    updated_at: now(),
    ...fields,
  });
  const add = (list, fields) => list[list.push(made({ id: list.length + 1, number: list.length + 1, ...fields })) - 1];
  const side = (ref) => ({ ref, sha: git("rev-parse", ref), repo: { id: 1 } });
  const issue = () => add(items, { title: "An issue", body: "Do it.", state: "open", labels: [{ name: "agent" }] });
  function say(number, body) {
    items[number - 1].updated_at = now();
    return add(comments, { on: Number(number), body });
  }
  const routes = {
    "GET issues": () => items.filter(({ head }) => !head),
    "GET issues/(\\d+)": (number) => items[number - 1],
    "GET issues/(\\d+)/events": (number) => [
      {
        id: Number(number),
        event: "labeled",
        actor: user,
        created_at: items[number - 1].created_at,
        label: { name: "agent" },
      },
    ],
    "GET issues/(\\d+)/comments": (number) => comments.filter(({ on }) => on === Number(number)),
    "POST issues/(\\d+)/comments": (number, { body }) => say(number, body),
    "PATCH issues/comments/(\\d+)": (id, given) => Object.assign(comments[id - 1], given),
    "GET pulls": (_, { head }) => items.filter((one) => one.head && (!head || head === `team:${one.head.ref}`)),
    "GET pulls/(\\d+)": (number) => items[number - 1],
    "POST pulls": (_, given) =>
      add(items, { ...given, state: "open", merged_at: null, head: side(given.head), base: side(given.base) }),
    "GET pulls/\\d+/(reviews|comments)": () => [],
    "GET git/ref/heads/(.+)": (branch) => ({ object: { sha: branch === "main" ? main : side(branch).sha } }),
    "GET commits/\\w+/status": () => ({ statuses: [{ context: "ci", state: "success" }] }),
    "GET commits/\\w+/check-runs": () => ({ check_runs: [] }),
    "GET collaborators/team/permission": () => ({ permission: "write" }),
  };
  function answer(method, path, given) {
    for (const [pattern, route] of Object.entries(routes)) {
      const found = new RegExp(`^${pattern}$`).exec(`${method} ${path}`);
      if (found) return route(found[1], given);
    }
    throw new Error(`the stand-in has no ${method} ${path}`);
  }
  return { items, comments, issue, say, answer };
}

async function serveGit(root, request, response, { pathname, search }) {
  const env = {
    ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: "1", REMOTE_USER: "team" },
    ...{ PATH_INFO: pathname, QUERY_STRING: search.slice(1), REQUEST_METHOD: request.method },
    CONTENT_TYPE: request.headers["content-type"],
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
    GIT_PROTOCOL: request.headers["git-protocol"],
  };
  const child = spawn("git", ["http-backend"], { env });
  request.pipe(child.stdin.on("error", () => response.destroy()));
  const all = await buffer(child.stdout);
  const at = all.indexOf("\r\n\r\n");
  response.setHeader("content-type", /Content-Type: (.*)/.exec(all.subarray(0, at))?.[1] ?? "text/plain");
  response.end(all.subarray(at + 4));
}

export async function startGitHub(root) {
  const repositories = new Map();
  const books = { requests: 0, counted: 0, polls: 0 };
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, "http://forge");
    if (!url.pathname.startsWith("/api/")) return serveGit(root, request, response, url);
    const sent = await text(request).catch(() => undefined);
    if (sent === undefined) return void response.destroy();
    const [, name, path] = /repos\/team\/([^/]+)\/(.*)/.exec(url.pathname) ?? [];
    const given = sent ? JSON.parse(sent) : Object.fromEntries(url.searchParams);
    const neverEdited = { data: { repository: { issue: { lastEditedAt: null, editor: null } } } };
    const general = url.pathname === "/api/graphql" ? neverEdited : user;
    const body = JSON.stringify(name ? repositories.get(name).answer(request.method, path, given) : general);
    const etag = `"${createHash("md5").update(body).digest("hex")}"`;
    const isSame = request.headers["if-none-match"] === etag;
    books.requests++;
    books.counted += Number(!isSame);
    books.polls += Number(path === "issues");
    response.writeHead(isSame ? 304 : 200, { "content-type": "application/json", etag }).end(isSame ? "" : body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    books,
    close: () => server.close().closeAllConnections(),
    /** `keys` are those of an agent that works on it. */
    repository(name) {
      repositories.set(name, repositoryIn(join(root, "team", `${name}.git`)));
      const url = `http://127.0.0.1:${server.address().port}/team/${name}.git`;
      const keys = {
        workspace: { provider: "git", url, token: "made-up-token" },
        publish: { forge: "github", approval: "none" },
      };
      return { ...repositories.get(name), keys };
    },
  };
}
