// `publish()` and `comment()`. The run's host carries them out.

import { rmSync } from "node:fs";
import { objectName, RunFault } from "../../journal/index.js";
import { clip, isObject, type Json, type JsonObject } from "../../support/index.js";
import { type CallContext, ON_CONTENT } from "../call.js";
import type { RunContext } from "../context.js";
import type { Published, PublisherRequest } from "../hosts/outgoing.js";
import { rethrowAsCallFailure } from "../worktrees/save-change.js";
import type { CallKind } from "./kind.js";
import { anyText, decodeOptions, flag, oneOf, shortText } from "./options.js";
import { ownCommitsOf } from "./own-commits.js";

const PUBLISH_OPTIONS = { branch: shortText, title: anyText, body: anyText, draft: flag };
const COMMENT_OPTIONS = { on: oneOf(["issue", "pull"]) };

export const preparePublish: CallKind = (input, run) => {
  const { base, commit } = isObject(input.change) ? input.change : ({} as JsonObject);
  if (!objectName.safeParse(commit).success || !objectName.safeParse(base).success)
    throw new RunFault(
      "usage",
      "publish() takes a change, as tree.change() or merge() gives it. They give null where nothing changed",
    );
  const {
    branch,
    body = "",
    draft = true,
    ...given
  } = decodeOptions("publish", PUBLISH_OPTIONS, input.options, run.warn);
  const title = given.title?.trim();
  if (!branch || !title) throw new RunFault("usage", "publish() needs a branch and a title");
  const asked = { commit: String(commit), branch, title: clip(title, 10_000), body, draft };
  return {
    prompt: `${branch}: ${title}\n\n${body}`,
    content: asked,
    details: {},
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
      const sending = send({ route: "publish", input: { ...asked, ...own }, files }, context, run);
      const { warnings, ...value } = (await sending.finally(() => rmSync(files[0], { force: true }))) as Published;
      for (const warning of warnings) run.warn(`${branch}: ${warning}`);
      return { value, details: { published: asked.commit } };
    },
  };
};

export const prepareComment: CallKind = ({ number, body, options }, run, { name }) => {
  const target = typeof number === "string" && /^\d+$/.test(number) ? Number(number) : number;
  if (
    typeof target !== "number" ||
    !Number.isSafeInteger(target) ||
    target < 1 ||
    typeof body !== "string" ||
    !body.trim()
  )
    throw new RunFault("usage", "comment() takes the number of an issue or a pull request, and text that is not blank");
  const { on } = decodeOptions("comment", COMMENT_OPTIONS, options, run.warn);
  const { commentCounts, script } = run;
  if (!name) commentCounts.set(target, (commentCounts.get(target) ?? 0) + 1);
  const asked = {
    number: target,
    body,
    on,
    name: `${clip(script.meta.name, 200)} ${name ?? commentCounts.get(target)}`,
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

function send(
  outgoing: Pick<PublisherRequest, "route" | "input" | "files">,
  context: CallContext,
  { host, options, header }: RunContext,
): Promise<Json> {
  const request = { ...outgoing, workspace: header.workspace, redactEnv: options.redactEnv };
  return host.publish(context, request, options.allowPublish === true);
}
