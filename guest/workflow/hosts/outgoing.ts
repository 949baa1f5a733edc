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
export const OUTGOING = { publish: publication, comment, subject };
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
  input: PublishRequest | CommentRequest | SubjectRequest;
  /** The paths of a pack with the commits that the forge may lack, and of the content of their LFS files. */
  files?: string[];
  workspace: string;
  redactEnv?: string[];
  /** The question to which a person has just said yes. */
  approved?: Question;
};
export type PublisherReply = { result: Json } | { error: string } | { question: Question };
