// `publish()`, `comment()`, `review()` and `workspace.subject()`. The run's host carries them out.

import { rmSync } from "node:fs";
import * as z from "zod";
import { objectName, RunFault } from "../../journal/index.js";
import { clip, isObject, type Json, type JsonObject } from "../../support/index.js";
import { type CallContext, ON_CONTENT } from "../call.js";
import type { RunContext } from "../context.js";
import { type Published, type PublisherRequest, REVIEW_OPTIONS } from "../hosts/outgoing.js";
import { rethrowAsCallFailure } from "../worktrees/save-change.js";
import type { CallKind } from "./kind.js";
import { anyText, decodeOptions, flag, oneOf, shortText } from "./options.js";
import { ownCommitsOf } from "./own-commits.js";

const PUBLISH_OPTIONS = { branch: shortText, title: anyText, body: anyText, message: anyText, draft: flag };
const COMMENT_OPTIONS = {
  on: oneOf(["issue", "pull"]),
  replyTo: z.union([z.string().regex(/^[\w-]{1,100}$/), z.int().transform(String)]).describe("a comment's id"),
};

/** A number often comes from `--arg`, as text. */
function numberIn(given: Json | undefined): number | undefined {
  const number = typeof given === "string" && /^#?\d+$/.test(given) ? Number(given.replace("#", "")) : given;
  return typeof number === "number" && Number.isSafeInteger(number) && number >= 1 ? number : undefined;
}

export const preparePublish: CallKind = (input, run) => {
  const { base, commit } = isObject(input.change) ? input.change : ({} as JsonObject);
  if (!objectName.safeParse(commit).success || !objectName.safeParse(base).success)
    throw new RunFault(
      "usage",
      "publish() takes a change, as tree.change() or merge() gives it. They give null where nothing changed",
    );
  const { branch, body, draft = true, ...given } = decodeOptions("publish", PUBLISH_OPTIONS, input.options, run.warn);
  const title = given.title?.trim();
  if (!branch || !title) throw new RunFault("usage", "publish() needs a branch and a title");
  const asked = { commit: String(commit), branch, title: clip(title, 10_000), body, draft };
  const message = given.message?.trim() ? clip(given.message.trim(), 10_000) : undefined;
  return {
    prompt: `${branch}: ${title}\n\n${body ?? ""}`,
    content: { ...asked, body: body ?? "", message },
    details: { commit: asked.commit },
    writes: !run.options.mock && "publishes a change",
    dependsOn: ON_CONTENT,
    async run(context) {
      if (run.options.mock) return { value: { branch, commit: asked.commit, url: null } };
      const { store, git } = run.checkouts.maker.snapshots;
      const change = { base: String(base), commit: asked.commit };
      const own = await ownCommitsOf(git, change, run.recorder.run.calls).catch(rethrowAsCallFailure);
      const files = await store
        .exportFiles(git, [asked.commit], run.host.publisherHas(own.bases))
        .catch(rethrowAsCallFailure);
      const sending = send({ route: "publish", input: { ...asked, ...own, message }, files }, context, run);
      const {
        warnings,
        number: _number,
        ...value
      } = (await sending.finally(() => rmSync(files[0], { force: true }))) as Published;
      for (const warning of warnings) run.warn(`${branch}: ${warning}`);
      return { value, details: { published: asked.commit } };
    },
  };
};

export const prepareComment: CallKind = ({ number, body, options }, run, { name }) => {
  const target = numberIn(number);
  if (!target || typeof body !== "string" || !body.trim())
    throw new RunFault("usage", "comment() takes the number of an issue or a pull request, and text that is not blank");
  const { on, replyTo } = decodeOptions("comment", COMMENT_OPTIONS, options, run.warn);
  const { commentCounts, script } = run;
  if (!name && !replyTo) commentCounts.set(target, (commentCounts.get(target) ?? 0) + 1);
  const asked = {
    number: target,
    body,
    on,
    replyTo,
    name: `${clip(script.meta.name, 200)} ${name ?? replyTo ?? commentCounts.get(target)}`,
  };
  return {
    prompt: body,
    content: asked,
    details: {},
    writes: !run.options.mock && "writes a comment",
    dependsOn: ON_CONTENT,
    run: async (context) => ({
      value: run.options.mock ? { url: null } : await send({ route: "comment", input: asked }, context, run),
    }),
  };
};

export const prepareReview: CallKind = (input, run, { name }) => {
  const number = numberIn(input.number);
  const given = decodeOptions("review", REVIEW_OPTIONS, input.options, run.warn);
  if (!number || !(given.body?.trim() || given.comments?.length || given.fixed?.length || given.status))
    throw new RunFault(
      "usage",
      "review() takes the number of a pull request, and {body, comments, status} with at least one of those",
    );
  const asked = { ...given, number, name: `${clip(run.script.meta.name, 200)} ${name ?? ""}` };
  return {
    prompt: given.body ?? `#${number}: ${given.status?.state ?? "comments"}`,
    content: asked,
    details: {},
    writes: !run.options.mock && "submits a review",
    dependsOn: ON_CONTENT,
    run: async (context) => ({
      value: run.options.mock ? { url: null } : await send({ route: "review", input: asked }, context, run),
    }),
  };
};

/** A resume goes on with the issue as its run read it. */
export const prepareSubject: CallKind = (input, run) => {
  const number = numberIn(input.number);
  if (!number) throw new RunFault("usage", "workspace.subject() takes the number of an issue");
  const asked = { number, ...decodeOptions("subject", { branch: shortText }, input.options, run.warn) };
  return {
    prompt: `the issue ${number}`,
    content: asked,
    details: {},
    writes: false,
    dependsOn: ON_CONTENT,
    run: async (context) => ({ value: await send({ route: "subject", input: asked }, context, run) }),
  };
};

function send(
  outgoing: Pick<PublisherRequest, "route" | "input" | "files">,
  context: CallContext,
  { host, options, header }: RunContext,
): Promise<Json> {
  const request = { ...outgoing, workspace: header.workspace, redactEnv: options.redactEnv };
  return host.publish(context, request, options.allowPublish === true);
}
