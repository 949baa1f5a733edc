// What a run asks of the publisher. The daemon is the publisher in a job, and on the host a process of its own is.

import * as z from "zod";
import { CallFailure, objectName, type Question } from "../../journal/index.js";
import { type Json, MB } from "../../support/index.js";

const publication = z.object({
  commit: objectName,
  /** The commits on which it stands. They, and all below them, are not the change's own. */
  bases: z.array(objectName).max(10_000).default([]),
  /** Its commits that have only a call's label as their message. */
  untitled: z.array(objectName).max(100_000).default([]),
  branch: z.string().max(250),
  title: z.string().max(10_000),
  /** Without one, an open pull request keeps its description. */
  body: z
    .string()
    .max(4 * MB)
    .optional(),
  /** The subject of those commits, in place of the title. */
  message: z.string().max(10_000).optional(),
  draft: z.boolean(),
});
const comment = z.object({
  number: z.int().min(1),
  body: z.string().max(4 * MB),
  /** This is needed only on GitLab, where an issue and a merge request can have one number. */
  on: z.enum(["issue", "pull"]).optional(),
  /** This is the same for the same call of any run, which then updates its comment. */
  name: z.string().max(1000),
  replyTo: z.string().max(100).optional(),
});
const subject = z.object({ number: z.int().min(1), branch: z.string().max(250).optional() });

const commentKey = z.string().regex(/^[\w-]{1,64}$/);
const lineComment = z.strictObject({
  body: z.string().trim().min(1).max(MB),
  path: z.string().max(4096).optional(),
  line: z.int().optional(),
  side: z.enum(["new", "old"]).optional(),
  /** The text that should replace the line. */
  suggestion: z.string().max(65_536).optional(),
  /** A comment with a key is written once on a pull request, and can be dismissed or marked as fixed. */
  key: commentKey.optional(),
});
const state = z.enum(["pending", "success", "failure", "error"]);
const status = z.strictObject({ state, description: z.string().max(MB).default("") });
/** A script gives these. */
export const REVIEW_OPTIONS = {
  body: z
    .string()
    .max(4 * MB)
    .describe("text"),
  comments: z
    .array(lineComment)
    .max(1000)
    .describe("a list of up to 1,000 {path, line, body}, each perhaps with side, suggestion and key"),
  fixed: z.array(commentKey).max(10_000).describe("a list of comments' keys"),
  status: z
    .union([status, state.transform((given) => ({ state: given, description: "" }))])
    .describe(`one of ${state.options.join(", ")}, or {state, description}`),
  commit: objectName.describe("a commit's whole id"),
};
const review = z
  .object(REVIEW_OPTIONS)
  .partial()
  .extend(comment.pick({ number: true, name: true }).shape);

export const OUTGOING = { publish: publication, comment, subject, review };
export type ReviewRequest = z.output<typeof review>;
export type SubjectRequest = z.output<typeof subject>;
export type PublishRequest = z.output<typeof publication>;
export type CommentRequest = z.output<typeof comment>;
/** `commit` is the one that the branch has. The run shows the `warnings`, and gives its script the rest. */
export type Published = { branch: string; commit: string; url: string | null; number?: number; warnings: string[] };

/** Who has answered, and what they said beside their choice. */
export type Remarks = { by: string; words: string };

/** A person has said no to a change. */
export class Declined extends CallFailure {
  constructor({ by, words }: Remarks) {
    super("declined", `the change was declined by ${by}${words ? `: ${words}` : ""}`, { by, words });
  }
}

/** The host's publisher reads this on standard input, and prints a `PublisherReply`. */
export type PublisherRequest = {
  route: keyof typeof OUTGOING;
  input: PublishRequest | CommentRequest | SubjectRequest | ReviewRequest;
  /** The paths of a pack with the commits that the forge may lack, and of the content of their LFS files. */
  files?: string[];
  workspace: string;
  redactEnv?: string[];
  /** The question to which a person has just said yes. */
  approved?: Question;
  approver?: string;
};
export type PublisherReply = { result: Json } | { error: string } | { question: Question };
