import * as z from "zod";
import {
  type Forge,
  type ForgeAccess,
  type LineComment,
  numberOf,
  type Pull,
  type PullText,
  type Remark,
  unless,
} from "./forge.js";
import * as shapes from "./github-shapes.js";
import { Rest, time, words } from "./rest.js";

/** Gitea takes a pull request for a draft by the start of its title. */
const DRAFT = /^(WIP:|\[WIP\])/i;

/** `label` is the name of its branch, also once that is deleted. */
const side = z.object({ label: z.string(), sha: z.string(), repo_id: z.number() });
const pull = shapes.issueFields.extend({ merged: z.boolean(), head: side, base: side }).transform(
  (given): Pull => ({
    ...shapes.issueOf(given),
    isMerged: given.merged,
    isDraft: DRAFT.test(given.title),
    isFork: given.head.repo_id !== given.base.repo_id,
    branch: given.head.label,
    commit: given.head.sha,
    base: given.base.label,
    ref: `refs/pull/${given.number}/head`,
  }),
);

/** The comments on one line are a thread. */
const inline = shapes.commentFields
  .extend({
    path: z.string(),
    position: z.number(),
    original_position: z.number(),
    diff_hunk: words,
    resolver: shapes.user,
  })
  .transform(
    (given): Remark => ({
      ...shapes.remarkOf("inline", given),
      thread: `${given.position || -given.original_position} ${given.path}`,
      path: given.path,
      line: given.position || given.original_position,
      isOnRemoved: !given.position,
      diff: given.diff_hunk,
      resolvedBy: given.resolver.name ? given.resolver : undefined,
    }),
  );

/** A list with nothing in it may be `null`. */
const listOf = <Item>(item: z.ZodType<Item>): z.ZodType<Item[]> =>
  z
    .array(item)
    .nullable()
    .transform((all) => all ?? []);

const timeline = listOf(
  z.object({
    id: z.number(),
    type: z.string(),
    body: words,
    user: shapes.user,
    created_at: time,
    label: z.object({ name: z.string() }).nullish(),
  }),
);
const statuses = z
  .object({ statuses: listOf(shapes.statusFields.extend({ status: z.string() })) })
  .transform((given) => given.statuses);
const reviews = listOf(shapes.reviewFields.extend({ comments_count: z.number() }));
const [issues, pulls, users] = [listOf(shapes.issue), listOf(pull), listOf(shapes.user)];
const [comments, inlines] = [listOf(shapes.comment), listOf(inline)];
const tip = z.object({ commit: z.object({ id: z.string() }) });

export function gitea(access: ForgeAccess): Forge {
  const rest = new Rest(access, `token ${access.token}`, { limit: "50" });
  const repo = `/repos/${access.path}`;
  const titled = ({ title, body }: Partial<PullText>, draft: boolean): Partial<PullText> => ({
    title: title && draft ? `WIP: ${title}` : title,
    body,
  });
  const openPulls = (): Promise<Pull[]> => rest.all(`${repo}/pulls`, pulls, { state: "open" });

  return {
    most: { title: 250, body: 1_000_000 },
    showsAllEdits: false,
    hasSuggestions: false,
    threadsMs: 0,
    async pullsOf(branch) {
      // It cannot filter by branch. One that was closed long ago is not the one that a resume has just opened.
      const open = await openPulls();
      const closed = await rest.get(`${repo}/pulls`, pulls, { state: "closed", sort: "recentupdate", limit: "50" });
      return [...open, ...closed].filter((one) => one.branch === branch && !one.isFork);
    },
    open: (head, base, text, draft) =>
      rest.write("POST", `${repo}/pulls`, { head, base, ...titled(text, draft) }, pull),
    update: ({ number, isDraft }, text) =>
      rest.write("PATCH", `${repo}/pulls/${number}`, titled(text, isDraft), z.unknown()),

    issuesWith: async (labels) =>
      (await rest.all(`${repo}/issues`, issues, { state: "open", type: "issues", labels })).flatMap((one) => one ?? []),
    openPulls,
    issue: (number) => rest.find(`${repo}/issues/${number}`, shapes.issue),
    pull: (number) => rest.find(`${repo}/pulls/${number}`, pull),
    async historyOf({ number }) {
      const all = await rest.get(`${repo}/issues/${number}/timeline`, timeline);
      return {
        // The entry of a label that was removed has no body.
        labelled: all.flatMap(({ id, type, body, label, user: by, created_at: at }) =>
          type === "label" && body && label ? { id, label: label.name, by, at } : [],
        ),
        edits: all.flatMap(({ type, user: by, created_at: at }) => (type === "change_title" ? { by, at } : [])),
      };
    },
    tipOf: async (branch) => (await rest.find(`${repo}/branches/${shapes.branchPath(branch)}`, tip))?.commit.id,
    checksOf: async (commit) =>
      (await rest.all(`${repo}/commits/${commit}/status`, statuses, {}, true)).map((one) => ({
        ...shapes.statusOf(one, one.status),
        job: /\/actions\/runs\/\d+\/jobs\/\d+$/.exec(one.target_url)?.[0],
      })),
    // A status names its job by the address of its page, whose numbers are not those of the API.
    async logOf(page, commit) {
      const runs = rest.all(`${repo}/actions/runs`, shapes.actionRuns, { head_sha: commit }, true);
      for (const run of (await runs.catch(unless(403, 404))) ?? []) {
        const jobs = await rest.all(`${repo}/actions/runs/${run.id}/jobs`, shapes.actionJobs, {}, true);
        const job = jobs.find(({ html_url }) => html_url.endsWith(page));
        if (job) return rest.log(`${repo}/actions/jobs/${job.id}/logs`);
      }
      return undefined;
    },
    // Only the repository's admins may ask for another's access.
    isMember: async ({ id, name }) =>
      (await rest
        .get(`${repo}/collaborators/${encodeURIComponent(name)}/permission`, shapes.permission)
        .catch(unless(403, 404))) ?? (await rest.get(`${repo}/assignees`, users)).some((one) => one.id === id),

    placeOf: async (number, on = "issue") => ({ number, on }),
    comments: ({ number }) => rest.get(`${repo}/issues/${number}/comments`, comments),
    async reviews(number) {
      const path = `${repo}/pulls/${number}/reviews`;
      const all: Remark[] = [];
      for (const review of (await rest.all(path, reviews, {}, true)).filter(shapes.isSubmitted)) {
        all.push(shapes.reviewOf(review));
        if (review.comments_count > 0) all.push(...(await rest.get(`${path}/${review.id}/comments`, inlines)));
      }
      return all;
    },
    async self() {
      // A token may lack the scope to ask whose it is. Another's comment is then refused when it is edited.
      const own = await rest.get("/user", shapes.user).catch(unless(403));
      return (user) => !own || user.id === own.id;
    },
    async add({ number }, body, below) {
      if (!below) return rest.write("POST", `${repo}/issues/${number}/comments`, { body }, shapes.comment);
      // It has no route for a reply, so that is a review of one comment.
      const path = `${repo}/pulls/${number}/reviews`;
      const reply = { path: below.path, body, [below.isOnRemoved ? "old_position" : "new_position"]: below.line };
      const review = await rest.write("POST", path, { event: "COMMENT", comments: [reply] }, shapes.reviewFields);
      return (await rest.get(`${path}/${review.id}/comments`, inlines))[0] ?? shapes.reviewOf(review);
    },
    edit: (_place, comment, body) =>
      rest.write("PATCH", `${repo}/issues/comments/${numberOf(comment)}`, { body }, z.unknown()),
    async submit({ number, commit }, all, bodyWith) {
      const send = (placed: LineComment[], refused: LineComment[]): Promise<object> => {
        const comments = placed.map(({ path, line, oldLine, body }) => ({
          path,
          body,
          ...(line ? { new_position: line } : { old_position: oldLine }),
        }));
        const review = { commit_id: commit, event: "COMMENT", body: bodyWith(refused), comments };
        return rest.write("POST", `${repo}/pulls/${number}/reviews`, review, z.object({}));
      };
      return (await send(all, []).catch(unless(422))) ?? send([], all);
    },
    setStatus: (_pull, commit, status) =>
      rest.write("POST", `${repo}/statuses/${commit}`, shapes.statusBody(status), z.unknown()),
  };
}
