import * as z from "zod";
import { MINUTE } from "../../guest/support/index.js";
import {
  type Check,
  type Deed,
  type Forge,
  type ForgeAccess,
  type LineComment,
  numberOf,
  type Pull,
  type Remark,
  unless,
} from "./forge.js";
import * as shapes from "./github-shapes.js";
import { keyIn } from "./marks.js";
import { Rest, time, words } from "./rest.js";

const side = z.object({ ref: z.string(), sha: z.string(), repo: z.object({ id: z.number() }).nullable() });
const pull = shapes.issueFields
  .extend({ draft: z.boolean().optional(), merged_at: z.string().nullable(), head: side, base: side })
  .transform(
    (given): Pull => ({
      ...shapes.issueOf(given),
      isMerged: given.merged_at !== null,
      isDraft: given.draft === true,
      isFork: given.head.repo?.id !== given.base.repo?.id,
      branch: given.head.ref,
      commit: given.head.sha,
      base: given.base.ref,
      ref: `refs/pull/${given.number}/head`,
    }),
  );

const inline = shapes.commentFields
  .extend({
    in_reply_to_id: z.number().optional(),
    path: z.string(),
    line: z.number().nullish(),
    original_line: z.number().nullish(),
    side: z.string().optional(),
    diff_hunk: words,
  })
  .transform((given) => ({
    ...shapes.remarkOf("inline", given),
    thread: String(given.in_reply_to_id ?? given.id),
    path: given.path,
    line: given.line ?? given.original_line ?? undefined,
    isOnRemoved: given.side === "LEFT",
    diff: given.diff_hunk,
  }));

const events = z.array(
  z.object({
    id: z.number(),
    event: z.string(),
    actor: shapes.user,
    created_at: time,
    label: z.object({ name: z.string() }).optional(),
  }),
);

const LAST_EDIT = `query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue(number: $number) { lastEditedAt editor { login } } }
}`;
const edited = z.object({ lastEditedAt: time.nullable(), editor: z.object({ login: z.string() }).nullable() });
const lastEdit = z.object({ data: z.object({ repository: z.object({ issue: edited }) }) }).transform(({ data }) => {
  const { lastEditedAt: at, editor } = data.repository.issue;
  return at ? [{ at, by: { id: 0, name: editor?.login ?? "" } }] : [];
});

const THREADS = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { reviewThreads(first: 100, after: $after) {
    pageInfo { hasNextPage endCursor }
    nodes { isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
  } } }
}`;
const reviewThreads = z.object({
  pageInfo: z.object({ hasNextPage: z.boolean(), endCursor: z.string().nullable() }),
  nodes: z.array(
    z.object({
      isResolved: z.boolean(),
      resolvedBy: z.object({ login: z.string() }).nullable(),
      comments: z.object({ nodes: z.array(z.object({ fullDatabaseId: z.coerce.string() })) }),
    }),
  ),
});
const threads = z
  .object({ data: z.object({ repository: z.object({ pullRequest: z.object({ reviewThreads }) }) }) })
  .transform(({ data }) => data.repository.pullRequest.reviewThreads);

const statuses = z
  .object({ statuses: z.array(shapes.statusFields.extend({ state: z.string() })) })
  .transform((given) => given.statuses.map((one) => shapes.statusOf(one, one.state)));

const checkRun = z
  .object({
    id: z.number(),
    name: z.string(),
    conclusion: z.string().nullable(),
    html_url: z.string().nullable(),
    output: z.object({ title: words, summary: words }),
    app: z.object({ slug: z.string().optional() }).nullable(),
  })
  .transform(
    ({ id, name, conclusion, html_url: url, output, app }): Check => ({
      name,
      state: shapes.stateOf(conclusion),
      description: [output.title, output.summary].filter(Boolean).join("\n"),
      url,
      job: app?.slug === "github-actions" ? String(id) : undefined,
    }),
  );
const checkRuns = z.object({ check_runs: z.array(checkRun) }).transform((given) => given.check_runs);

const [issues, pulls, comments] = [z.array(shapes.issue), z.array(pull), z.array(shapes.comment)];
const [reviews, inlines] = [z.array(shapes.reviewFields), z.array(inline)];
const tip = z.object({ object: z.object({ sha: z.string() }) });

export function github(access: ForgeAccess): Forge {
  const restAt = (api: string): Rest => new Rest({ ...access, api }, `Bearer ${access.token}`, { per_page: "100" });
  const [rest, graph] = [restAt(access.api), restAt(access.api.replace(/\/v3$/, ""))];
  const repo = `/repos/${access.path}`;
  const [owner, name] = access.path.split("/");
  let seesCheckRuns = true;

  /** A fine-grained token cannot read a private repository's check runs, but it can read the jobs of Actions. */
  async function checkRunsOf(commit: string): Promise<Check[]> {
    const found =
      seesCheckRuns && (await rest.all(`${repo}/commits/${commit}/check-runs`, checkRuns).catch(unless(403)));
    if (found) return found;
    seesCheckRuns = false;
    const checks: Check[] = [];
    for (const run of await rest.all(`${repo}/actions/runs`, shapes.actionRuns, { head_sha: commit }))
      for (const { id, name, html_url, conclusion } of await rest.all(
        `${repo}/actions/runs/${run.id}/jobs`,
        shapes.actionJobs,
      ))
        checks.push({ name, state: shapes.stateOf(conclusion ?? null), description: "", url: html_url, job: `${id}` });
    return checks;
  }

  /** Only GraphQL tells who has resolved a thread, and each of its requests counts. */
  async function inlinesOf(number: number): Promise<Remark[]> {
    const all = await rest.all(`${repo}/pulls/${number}/comments`, inlines);
    const resolvers = new Map<string | undefined, string>();
    for (let after: string | null = null, hasMore = all.some(({ body }) => keyIn(body)); hasMore; ) {
      const query: object = { query: THREADS, variables: { owner, name, number, after } };
      const { nodes, pageInfo } = await graph.write("POST", "/graphql", query, threads);
      for (const { isResolved, resolvedBy, comments: first } of nodes)
        if (isResolved && resolvedBy) resolvers.set(first.nodes[0]?.fullDatabaseId, resolvedBy.login);
      [after, hasMore] = [pageInfo.endCursor, pageInfo.hasNextPage];
    }
    return all.map((one) => {
      const login = resolvers.get(one.thread);
      return login ? { ...one, resolvedBy: { id: 0, name: login } } : one;
    });
  }

  return {
    most: { title: 256, body: 65_536 },
    showsAllEdits: true,
    hasSuggestions: true,
    threadsMs: 5 * MINUTE,
    async pullsOf(branch) {
      const from = (login?: string): Promise<Pull[]> =>
        rest.all(`${repo}/pulls`, pulls, { head: `${login}:${branch}`, state: "all" });
      const found = await from(owner);
      // A branch is named with its owner, and a repository that has moved may have another.
      return rest.hasMoved ? from((await rest.get(repo, z.object({ owner: shapes.user }))).owner.name) : found;
    },
    open: (head, base, text, draft) => rest.write("POST", `${repo}/pulls`, { head, base, ...text, draft }, pull),
    update: ({ number }, text) => rest.write("PATCH", `${repo}/pulls/${number}`, text, z.unknown()),

    issuesWith: async (labels) =>
      (await rest.all(`${repo}/issues`, issues, { state: "open", labels })).flatMap((one) => one ?? []),
    openPulls: () => rest.all(`${repo}/pulls`, pulls, { state: "open" }),
    issue: (number) => rest.find(`${repo}/issues/${number}`, shapes.issue),
    pull: (number) => rest.find(`${repo}/pulls/${number}`, pull),
    async historyOf({ number }) {
      const all = await rest.all(`${repo}/issues/${number}/events`, events);
      const deedOf = ({ actor: by, created_at: at }: (typeof all)[number]): Deed => ({ by, at });
      // Only GraphQL tells who edited the description.
      const query = { query: LAST_EDIT, variables: { owner, name, number } };
      return {
        labelled: all.flatMap((one) =>
          one.event === "labeled" && one.label ? { ...deedOf(one), id: one.id, label: one.label.name } : [],
        ),
        edits: [
          ...all.filter(({ event }) => event === "renamed").map(deedOf),
          ...(await graph.write("POST", "/graphql", query, lastEdit)),
        ],
      };
    },
    tipOf: async (branch) => (await rest.find(`${repo}/git/ref/heads/${shapes.branchPath(branch)}`, tip))?.object.sha,
    checksOf: async (commit) => [
      ...(await rest.all(`${repo}/commits/${commit}/status`, statuses)),
      ...(await checkRunsOf(commit)),
    ],
    logOf: (job) => rest.log(`${repo}/actions/jobs/${job}/logs`),
    isMember: async (user) =>
      (await rest.find(`${repo}/collaborators/${encodeURIComponent(user.name)}/permission`, shapes.permission)) ??
      false,

    placeOf: async (number, on = "issue") => ({ number, on }),
    comments: ({ number }) => rest.all(`${repo}/issues/${number}/comments`, comments),
    reviews: async (number) => [
      ...(await rest.all(`${repo}/pulls/${number}/reviews`, reviews)).filter(shapes.isSubmitted).map(shapes.reviewOf),
      ...(await inlinesOf(number)),
    ],
    async self() {
      // An app's token, such as that of GitHub Actions, is no user's, and writes as a bot.
      const own = await rest.get("/user", shapes.user).catch(unless(403));
      return (user) => (own ? user.id === own.id : user.name.endsWith("[bot]"));
    },
    add: ({ number }, body, below) =>
      below
        ? rest.write("POST", `${repo}/pulls/${number}/comments/${below.thread}/replies`, { body }, inline)
        : rest.write("POST", `${repo}/issues/${number}/comments`, { body }, shapes.comment),
    edit: (_place, comment, body) =>
      rest.write(
        "PATCH",
        `${repo}/${comment.path ? "pulls" : "issues"}/comments/${numberOf(comment)}`,
        { body },
        z.unknown(),
      ),
    async submit({ number, commit }, all, bodyWith) {
      const send = (placed: LineComment[], refused: LineComment[]): Promise<object> => {
        const comments = placed.map(({ path, line, oldLine, body }) => ({
          path,
          line: line ?? oldLine,
          side: line ? "RIGHT" : "LEFT",
          body,
        }));
        const review = { commit_id: commit, event: "COMMENT", body: bodyWith(refused), comments };
        return rest.write("POST", `${repo}/pulls/${number}/reviews`, review, z.object({}));
      };
      // It refuses the whole review for one comment, as in a file whose diff it finds too large, and does not say which.
      return (await send(all, []).catch(unless(422))) ?? send([], all);
    },
    setStatus: (_pull, commit, status) =>
      rest.write("POST", `${repo}/statuses/${commit}`, shapes.statusBody(status), z.unknown()),
  };
}
