import * as z from "zod";
import { EXIT, UserError } from "../../guest/support/index.js";
import type { Check, Forge, ForgeAccess, Issue, LineComment, Place, Pull, PullText, Remark, User } from "./forge.js";
import { numberOf, unless } from "./forge.js";
import { Rest, time, words } from "./rest.js";

/** GitLab takes a merge request for a draft by the start of its title. */
const DRAFT = /^(Draft:|\[Draft\]|\(Draft\))/i;
const DEVELOPER = 30;
/** GitLab notes an edit in these words, whatever the user's language. */
const EDIT = /^(<\w+>)?changed (the description|title from)/;

const user = z
  .object({ id: z.number(), username: z.string() })
  .nullish()
  .transform((given): User => ({ id: given?.id ?? 0, name: given?.username ?? "" }));

const issueFields = z.object({
  iid: z.number(),
  web_url: z.string(),
  title: z.string(),
  description: words,
  author: user,
  state: z.string(),
  labels: z.array(z.string()),
  created_at: time,
  updated_at: time,
});
const issueOf = (given: z.output<typeof issueFields>): Issue => ({
  number: given.iid,
  url: given.web_url,
  title: given.title,
  body: given.description,
  author: given.author,
  // A merge request is locked for the moment in which it is merged.
  isOpen: given.state === "opened" || given.state === "locked",
  labels: given.labels,
  createdAt: given.created_at,
  updatedAt: given.updated_at,
});
const issue = issueFields.transform(issueOf);

const pull = issueFields
  .extend({
    sha: words,
    source_branch: z.string(),
    target_branch: z.string(),
    source_project_id: z.number().nullable(),
    target_project_id: z.number(),
  })
  .transform(
    (given): Pull => ({
      ...issueOf(given),
      isMerged: given.state === "merged",
      isDraft: DRAFT.test(given.title),
      isFork: given.source_project_id !== given.target_project_id,
      branch: given.source_branch,
      commit: given.sha,
      base: given.target_branch,
      ref: `refs/merge-requests/${given.iid}/head`,
    }),
  );

const line = z.number().nullish();
const note = z.object({
  id: z.number(),
  body: words,
  author: user,
  created_at: time,
  system: z.boolean(),
  internal: z.boolean().optional(),
  resolved: z.boolean().optional(),
  resolved_by: user,
  position: z.object({ new_path: words, new_line: line, old_line: line }).nullish(),
});
const discussions = z.array(z.object({ id: z.string(), notes: z.array(note) }));
const labelEvents = z.array(
  z.object({
    id: z.number(),
    user,
    created_at: time,
    action: z.string(),
    label: z.object({ name: z.string() }).nullable(),
  }),
);

const STATES: Record<string, Check["state"]> = {
  success: "passed",
  failed: "failed",
  canceled: "skipped",
  skipped: "skipped",
  manual: "skipped",
};
/** The jobs of a pipeline are statuses too, with the same ids. */
const statuses = z.array(
  z
    .object({
      id: z.number(),
      name: z.string(),
      status: z.string(),
      description: words,
      target_url: words,
      allow_failure: z.boolean().nullish(),
    })
    .transform(
      ({ id, name, status, description, target_url, allow_failure }): Check => ({
        name,
        state: allow_failure && status === "failed" ? "skipped" : (STATES[status] ?? "pending"),
        description,
        url: target_url || null,
        job: String(id),
      }),
    ),
);
const SET_STATES = { pending: "running", success: "success", failure: "failed", error: "failed" };
const versions = z.array(
  z.object({ head_commit_sha: z.string(), base_commit_sha: z.string(), start_commit_sha: z.string() }),
);
const [issues, pulls] = [z.array(issue), z.array(pull)];
const tip = z.object({ commit: z.object({ id: z.string() }) });

export function gitlab(access: ForgeAccess): Forge {
  const rest = new Rest(access, `Bearer ${access.token}`, { per_page: "100" });
  const project = `/projects/${encodeURIComponent(access.path)}`;
  const pathOf = ({ on, number }: Place): string => `${on === "pull" ? "merge_requests" : "issues"}/${number}`;
  const urlOf = (place: Place, id: number): string =>
    `${access.api.replace(/\/api\/v4$/, "")}/${access.path}/-/${pathOf(place)}#note_${id}`;
  const discussionsOf = (place: Place): Promise<z.output<typeof discussions>> =>
    rest.all(`${project}/${pathOf(place)}/discussions`, discussions);
  const titled = ({ title, body }: Partial<PullText>, draft: boolean): object => ({
    title: title && draft ? `Draft: ${title}` : title,
    description: body,
  });
  const findIssue = (number: number): Promise<Issue | undefined> => rest.find(`${project}/issues/${number}`, issue);
  const findPull = (number: number): Promise<Pull | undefined> =>
    rest.find(`${project}/merge_requests/${number}`, pull);

  return {
    most: { title: 248, body: 1_000_000 },
    showsAllEdits: true,
    hasSuggestions: true,
    threadsMs: 0,
    pullsOf: async (source_branch) =>
      (await rest.all(`${project}/merge_requests`, pulls, { source_branch, state: "all" })).filter(
        ({ isFork }) => !isFork,
      ),
    open: (source_branch, target_branch, text, draft) =>
      rest.write("POST", `${project}/merge_requests`, { source_branch, target_branch, ...titled(text, draft) }, pull),
    update: ({ number, isDraft }, text) =>
      rest.write("PUT", `${project}/merge_requests/${number}`, titled(text, isDraft), z.unknown()),

    issuesWith: (labels) => rest.all(`${project}/issues`, issues, { state: "opened", labels }),
    openPulls: () => rest.all(`${project}/merge_requests`, pulls, { state: "opened" }),
    issue: findIssue,
    pull: findPull,
    async historyOf({ number }) {
      const events = await rest.all(`${project}/issues/${number}/resource_label_events`, labelEvents);
      const notes = (await discussionsOf({ on: "issue", number })).flatMap((one) => one.notes);
      return {
        labelled: events.flatMap(({ id, action, label, user: by, created_at: at }) =>
          action === "add" && label ? { id, label: label.name, by, at } : [],
        ),
        edits: notes.flatMap(({ system, body, author: by, created_at: at }) =>
          system && EDIT.test(body) ? { by, at } : [],
        ),
      };
    },
    tipOf: async (branch) =>
      (await rest.find(`${project}/repository/branches/${encodeURIComponent(branch)}`, tip))?.commit.id,
    checksOf: (commit) => rest.all(`${project}/repository/commits/${commit}/statuses`, statuses),
    logOf: (job) => rest.log(`${project}/jobs/${job}/trace`),
    isMember: async ({ id }) =>
      ((await rest.find(`${project}/members/all/${id}`, z.object({ access_level: z.number() })))?.access_level ?? 0) >=
      DEVELOPER,

    // Issues and merge requests are numbered apart.
    async placeOf(number, on) {
      if (on) return { number, on };
      const [asIssue, asPull] = [await findIssue(number), await findPull(number)];
      if (asIssue && asPull)
        throw new UserError(
          `${access.path} has both an issue and a merge request ${number}: give comment() the option on: "issue" or on: "pull"`,
          EXIT.failed,
        );
      if (asIssue || asPull) return { number, on: asIssue ? "issue" : "pull" };
      throw new UserError(`${access.path} has no issue or merge request ${number} that the token can see`, EXIT.failed);
    },
    // An internal note is left out, since an agent might repeat it where everybody reads.
    comments: async (place) =>
      (await discussionsOf(place)).flatMap(({ id: thread, notes }) =>
        notes
          .filter(({ system, internal }) => !system && !internal)
          .map(
            ({ id, body, author, created_at: at, position, resolved, resolved_by }): Remark => ({
              ...{ id: `comment-${id}`, url: urlOf(place, id), body, author, at, thread },
              resolvedBy: resolved ? resolved_by : undefined,
              ...(position && {
                path: position.new_path,
                line: position.new_line ?? position.old_line ?? undefined,
                isOnRemoved: !position.new_line && Boolean(position.old_line),
              }),
            }),
          ),
      ),
    reviews: async () => [],
    async self() {
      const own = await rest.get("/user", user);
      return ({ id }) => id === own.id;
    },
    async add(place, body, below) {
      const path = `${project}/${pathOf(place)}${below ? `/discussions/${below.thread}` : ""}/notes`;
      const { id } = await rest.write("POST", path, { body }, note);
      return { id: `comment-${id}`, url: urlOf(place, id) };
    },
    edit: (place, comment, body) =>
      rest.write("PUT", `${project}/${pathOf(place)}/notes/${numberOf(comment)}`, { body }, z.unknown()),
    // A review is a thread for each comment, and then a note.
    async submit({ number, commit }, all, bodyWith) {
      const path = `${project}/merge_requests/${number}`;
      const version = (await rest.all(`${path}/versions`, versions)).find((one) => one.head_commit_sha === commit);
      const refused: LineComment[] = [];
      for (const one of all) {
        const position = version && {
          ...{
            position_type: "text",
            head_sha: commit,
            base_sha: version.base_commit_sha,
            start_sha: version.start_commit_sha,
          },
          ...{ old_path: one.oldPath, new_path: one.path, old_line: one.oldLine, new_line: one.line },
        };
        const thread =
          position && rest.write("POST", `${path}/discussions`, { body: one.body, position }, z.object({}));
        if (!(await thread?.catch(unless(400)))) refused.push(one);
      }
      return rest.write("POST", `${path}/notes`, { body: bodyWith(refused) }, note);
    },
    // It needs a ref for a commit that is on none of the project's branches.
    setStatus: ({ isFork, ref, commit: head }, commit, { name, state, description }) =>
      rest.write(
        "POST",
        `${project}/statuses/${commit}`,
        { name, description, state: SET_STATES[state], ref: isFork || commit !== head ? ref : undefined },
        z.unknown(),
      ),
  };
}
