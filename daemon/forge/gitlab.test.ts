// The paths and fields are those of GitLab's REST API docs.

import { expect, test } from "vitest";
import { forgeAt } from "../../test/rigs/forge-stand-in.js";

const PROJECT = "/api/v4/projects/group%2Fteam%2Fapp";
const [author, created_at] = [{ id: 1, username: "member" }, "2020-01-01T00:00:00.000Z"];
const issue = {
  iid: 7,
  web_url: "u",
  title: "T",
  description: null,
  author,
  state: "opened",
  labels: ["agent"],
  created_at,
  updated_at: created_at,
};
const request = {
  ...issue,
  title: "Draft: T",
  sha: "s",
  source_branch: "agent/fix",
  target_branch: "main",
  source_project_id: 1,
  target_project_id: 1,
};
const note = (id, body, more = {}) => ({ id, body, author, created_at, system: false, ...more });
const status = (id, state, more = {}) => ({
  id,
  name: `job ${id}`,
  status: state,
  description: null,
  target_url: null,
  allow_failure: false,
  ...more,
});
const REPLIES = {
  "/api/v4/user": author,
  "/issues": [issue],
  "/issues/7": issue,
  "/merge_requests": [request, { ...request, iid: 8, source_project_id: 2 }],
  "/merge_requests/7": request,
  "/issues/7/resource_label_events": [
    { id: 1, user: author, created_at, action: "add", label: { name: "agent" } },
    { id: 2, user: author, created_at, action: "remove", label: { name: "agent" } },
    { id: 3, user: author, created_at, action: "add", label: null },
  ],
  "/issues/7/discussions": [
    {
      id: "d1",
      notes: [note(1, "changed the description", { system: true }), note(2, "added 1 commit", { system: true })],
    },
    { id: "d2", notes: [note(3, "changed the description"), note(4, "between us", { internal: true })] },
  ],
  "/merge_requests/7/discussions": [
    {
      id: "d3",
      notes: [
        note(5, "b", {
          resolved: true,
          resolved_by: author,
          position: { new_path: "a.js", new_line: null, old_line: 3 },
        }),
      ],
    },
  ],
  "/repository/commits/s/statuses": [
    status(1, "failed"),
    status(2, "failed", { allow_failure: true }),
    status(3, "running"),
  ],
  "/repository/branches/release%2F1": { commit: { id: "tip" } },
  "/merge_requests/7/versions": [
    { head_commit_sha: "later", base_commit_sha: "b2", start_commit_sha: "t2" },
    { head_commit_sha: "s", base_commit_sha: "b", start_commit_sha: "t" },
  ],
  "/jobs/1/trace": "it failed",
  "/members/all/1": { access_level: 30 },
  "/members/all/2": { access_level: 20 },
};

function gitlab(refusedRequest = 0) {
  const reply = (method, { pathname }, number) => {
    if (number === refusedRequest) return [400, { message: "line_code can't be blank" }];
    if (method !== "GET") return pathname.includes("notes") ? note(9, "") : request;
    return REPLIES[pathname.replace(PROJECT, "")] ?? [404, {}];
  };
  return forgeAt("gitlab", reply, { path: "group/team/app" });
}

test("GitLab gets its own names and draft titles, and a reply goes into its discussion", async () => {
  const { forge, requests } = await gitlab();
  const text = { title: "Title", body: "Body" };
  const [pull, ofFork] = await forge.pullsOf("agent/fix");
  expect(ofFork).toBeUndefined();
  await forge.update(pull, text);
  await forge.open("agent/fix", "main", text, true);
  const place = await forge.placeOf(7, "pull");
  const [comment] = await forge.comments(place);
  expect(comment).toMatchObject({ path: "a.js", line: 3, isOnRemoved: true, resolvedBy: { name: "member" } });
  expect(comment.url).toMatch(/group\/team\/app\/-\/merge_requests\/7#note_5$/);
  await forge.edit(place, comment, "Edited");
  await forge.add(place, "New");
  await forge.add(place, "Reply", comment);
  const draft = { title: "Draft: Title", description: "Body" };
  const written = requests.filter(({ body }) => body);
  expect(written.map(({ method, url, body }) => [method, url.pathname.replace(PROJECT, ""), body])).toEqual([
    ["PUT", "/merge_requests/7", draft],
    ["POST", "/merge_requests", { ...draft, source_branch: "agent/fix", target_branch: "main" }],
    ["PUT", "/merge_requests/7/notes/5", { body: "Edited" }],
    ["POST", "/merge_requests/7/notes", { body: "New" }],
    ["POST", "/merge_requests/7/discussions/d3/notes", { body: "Reply" }],
  ]);
});

test("an issue is not taken for a merge request", async () => {
  await expect((await gitlab()).forge.placeOf(7)).rejects.toThrow("both an issue and a merge request 7");
});

test("GitLab's own notes tell of edits, and neither they nor internal ones are comments", async () => {
  const { forge } = await gitlab();
  const [found] = await forge.issuesWith("agent");
  expect(await forge.historyOf(found)).toMatchObject({ labelled: [{ id: 1 }], edits: [{ by: { name: "member" } }] });
  expect(await forge.comments({ on: "issue", number: 7 })).toMatchObject([{ id: "comment-3" }]);
});

test("a job that may fail is no failed check, and one that may not has its log", async () => {
  const { forge } = await gitlab();
  const checks = await forge.checksOf("s");
  expect(checks.map(({ state }) => state)).toEqual(["failed", "skipped", "pending"]);
  expect([await forge.logOf(checks[0].job), await forge.logOf("9"), await forge.tipOf("release/1")]).toEqual([
    "it failed",
    undefined,
    "tip",
  ]);
});

test("a member is a developer or more", async () => {
  const { forge } = await gitlab();
  expect(await Promise.all([1, 2, 3].map((id) => forge.isMember({ id })))).toEqual([true, false, false]);
});

test("a review's comments are threads at its commit's version, and one that is refused goes into its note", async () => {
  const { forge, requests } = await gitlab(4);
  const pull = await forge.pull(7);
  const paths = { path: "new.js", oldPath: "old.js" };
  const comments = [
    { ...paths, line: 2, oldLine: 1, body: "stays" },
    { ...paths, oldLine: 5, body: "removed" },
  ];
  await forge.submit(pull, comments, (refused) => refused.map(({ body }) => body).join());
  await forge.setStatus({ ...pull, isFork: true }, "s", { name: "n", state: "error", description: "d" });
  const position = {
    position_type: "text",
    head_sha: "s",
    base_sha: "b",
    start_sha: "t",
    old_path: "old.js",
    new_path: "new.js",
  };
  expect(requests.slice(2).map(({ url, body }) => [url.pathname.replace(PROJECT, ""), body])).toEqual([
    ["/merge_requests/7/discussions", { body: "stays", position: { ...position, old_line: 1, new_line: 2 } }],
    ["/merge_requests/7/discussions", { body: "removed", position: { ...position, old_line: 5 } }],
    ["/merge_requests/7/notes", { body: "removed" }],
    ["/statuses/s", { name: "n", state: "failed", description: "d", ref: "refs/merge-requests/7/head" }],
  ]);
});
