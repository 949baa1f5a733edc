// The scripted replies of a rehearsal. `docs/testing.md` describes them.

import { posix } from "node:path";
import * as z from "zod";
import type { Json } from "../support/json.js";

const value = z.custom<Json>((given) => given !== undefined);

const isRelative = (path: string): boolean =>
  !posix.isAbsolute(path) && !/^\.{1,2}(\/|$)|(^|\/)\.git(\/|$)/i.test(posix.normalize(path));

/** Texts by their path from a folder. */
export const textFiles = z.record(z.string().refine(isRelative), z.string("must be text"), {
  error: ({ code }) =>
    code === "invalid_key" ? "must be a path inside the workspace" : "must be a map of paths to texts",
});

const answer = z
  .strictObject(
    {
      label: z.union([z.string().min(1), z.number().transform(String)], "is required, as text"),
      reply: value.optional(),
      replies: z.array(value, "must be a list").min(1, "must not be empty").optional(),
      fail: z.string("must be text: the failure's message").optional(),
      /** What a person says as they decline a `publish()`. */
      decline: z.string("must be text: the person's words").optional(),
      files: textFiles.optional(),
      /** After this many calls it matches no more. */
      times: z.int("must be a whole number").min(1).optional(),
    },
    {
      error: ({ code }) =>
        code === "invalid_type" ? "must be a map, such as { label: review, reply: fine }" : undefined,
    },
  )
  .refine(
    (one) =>
      [one.reply, one.replies, one.fail, one.decline].filter((part) => part !== undefined).length === 1 ||
      (one.files !== undefined && [one.reply, one.replies, one.fail, one.decline].every((part) => part === undefined)),
    "needs exactly one of reply, replies, fail and decline",
  );

export const answerList = z.array(answer, "must be a list of entries, such as - { label: review, reply: fine }");

export type Answer = z.output<typeof answer>;

/** What one call is to do. */
export type ScriptedReply = Pick<Answer, "reply" | "fail" | "decline" | "files">;
