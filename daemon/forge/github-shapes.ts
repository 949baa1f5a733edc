// The replies that GitHub and Gitea have in common, since Gitea's API follows GitHub's.

import * as z from "zod";
import type { Check, Issue, Remark, Status, User } from "./forge.js";
import { time, words } from "./rest.js";

/** A deleted account has none. */
export const user = z
  .object({ id: z.number(), login: z.string() })
  .nullish()
  .transform((given): User => ({ id: given?.id ?? 0, name: given?.login ?? "" }));

export const issueFields = z.object({
  number: z.number(),
  html_url: z.string(),
  title: z.string(),
  body: words,
  user,
  state: z.string(),
  labels: z.array(z.object({ name: z.string() })).nullish(),
  created_at: time,
  updated_at: time,
});

export const issueOf = (given: z.output<typeof issueFields>): Issue => ({
  number: given.number,
  url: given.html_url,
  title: given.title,
  body: given.body,
  author: given.user,
  isOpen: given.state === "open",
  labels: given.labels?.map(({ name }) => name) ?? [],
  createdAt: given.created_at,
  updatedAt: given.updated_at,
});

/** A pull request is an issue too, and is read as nothing. */
export const issue = issueFields
  .extend({ pull_request: z.object({}).nullish() })
  .transform((given) => (given.pull_request ? undefined : issueOf(given)));

export const commentFields = z.object({ id: z.number(), html_url: z.string(), body: words, user, created_at: time });

export const remarkOf = (kind: string, given: z.output<typeof commentFields>): Remark => ({
  id: `${kind}-${given.id}`,
  url: given.html_url,
  body: given.body,
  author: given.user,
  at: given.created_at,
});

export const comment = commentFields.transform((given) => remarkOf("comment", given));

export const reviewFields = commentFields
  .omit({ created_at: true })
  .extend({ state: z.string(), submitted_at: time.nullish() });

const VERDICTS: Record<string, Remark["verdict"]> = {
  APPROVED: "approved",
  CHANGES_REQUESTED: "changes_requested",
  REQUEST_CHANGES: "changes_requested",
};

/** Only its author can see one that is pending. */
export const isSubmitted = ({ state }: z.output<typeof reviewFields>): boolean => state !== "PENDING";

export const reviewOf = (given: z.output<typeof reviewFields>): Remark => ({
  ...remarkOf("review", { ...given, created_at: given.submitted_at ?? 0 }),
  verdict: VERDICTS[given.state],
});

export const statusFields = z.object({ context: z.string(), description: words, target_url: words });

const STATES: Record<string, Check["state"]> = {
  success: "passed",
  failure: "failed",
  error: "failed",
  timed_out: "failed",
  startup_failure: "failed",
  pending: "pending",
};

export const stateOf = (word: string | null): Check["state"] => STATES[word ?? "pending"] ?? "skipped";

export const statusOf = (given: z.output<typeof statusFields>, state: string): Check => ({
  name: given.context,
  state: stateOf(state),
  description: given.description,
  url: given.target_url || null,
});

export const statusBody = ({ name, state, description }: Status): object => ({ context: name, state, description });

export const permission = z
  .object({ permission: z.string() })
  .transform((given) => ["write", "admin", "owner"].includes(given.permission));

export const actionRuns = z
  .object({ workflow_runs: z.array(z.object({ id: z.number() })).nullable() })
  .transform((given) => given.workflow_runs ?? []);

export const actionJobs = z
  .object({
    jobs: z
      .array(z.object({ id: z.number(), name: z.string(), html_url: words, conclusion: z.string().nullish() }))
      .nullable(),
  })
  .transform((given) => given.jobs ?? []);

export const branchPath = (branch: string): string => branch.split("/").map(encodeURIComponent).join("/");
