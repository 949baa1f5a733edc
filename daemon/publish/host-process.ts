// Publishes for a run on the host. It reads a `PublisherRequest`, and prints a `PublisherReply`.

import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { isDeepStrictEqual } from "node:util";
import * as z from "zod";
import { findRepository, gitIn, objectFoldersOf, shallowOf } from "../../guest/code/index.js";
import type { Question } from "../../guest/journal/index.js";
import { abortOnSignals } from "../../guest/process/index.js";
import { homePath, MB, messageOf, Secrets, setting, sha256, UserError, writeFiles } from "../../guest/support/index.js";
import { OUTGOING, type PublisherReply, type PublisherRequest } from "../../guest/workflow/index.js";
import type { ForgeName } from "../forge/forge.js";
import { forgeNameOf, locate } from "../forge/forges.js";
import { OUR_CHECKS } from "../forge/marks.js";
import { readIssue } from "../forge/subject.js";
import { SubjectReader } from "../forge/subject-reader.js";
import { addressOf, type RemoteSource, reaching } from "../workspaces/fetch-source.js";
import { fetchPull } from "./branch.js";
import { forgeFor, writeComment } from "./comments.js";
import type { Policy } from "./policy.js";
import { publishChange } from "./publisher.js";
import { submitReview } from "./reviews.js";
import { type CommentTarget, commentFact, NO_BRANCH, type PublishTarget, type Records } from "./target.js";

/** Whoever gives --allow-publish has said yes, but has not seen a change to these. */
const POLICY: Policy = {
  branches: ["*"],
  approval: "none",
  protect: [".github/**"],
  maxFiles: 1000,
  maxBytes: 50 * MB,
};

/** As each forge's own command line has them. A token for github.com goes to no other server. */
const variablesFor = (forge: ForgeName, host: string): string[] =>
  ({
    github: host === "github.com" ? ["GH_TOKEN", "GITHUB_TOKEN"] : ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
    gitlab: ["GITLAB_TOKEN"],
    gitea: ["GITEA_TOKEN"],
  })[forge];

function tokenFor(forge: ForgeName, host: string): string {
  const names = variablesFor(forge, host);
  const token = names.map(setting).find(Boolean);
  if (!token) throw new UserError(`${host} needs a token: set ${names.at(-1)}`);
  return token;
}

async function carryOutOnHost(
  { route, input, files = [], workspace, redactEnv = [], approved, approver }: PublisherRequest,
  signal: AbortSignal,
): Promise<PublisherReply> {
  const repository = await findRepository(workspace);
  const git = repository && gitIn(repository);
  const given = await git?.maybe(["remote", "get-url", "--push", "origin"]);
  if (!repository || !git || !given) throw new UserError(`${workspace} has no git remote named origin`);
  const url = given.includes(":") ? given : resolve(repository.top, given);
  const named = z
    .enum(["github", "gitlab", "gitea", "git"], "AGENT_COMPOSE_FORGE must be github, gitlab, gitea or git")
    .optional()
    .parse(setting("AGENT_COMPOSE_FORGE"));
  const api = setting("AGENT_COMPOSE_FORGE_API");
  const forge = await forgeNameOf({ url: addressOf(url, "/"), forge: named, api }, signal);
  const remote: RemoteSource = { url, token: forge === "git" ? undefined : tokenFor(forge, locate(url).host) };
  const secrets = Secrets.in(process.env, [...redactEnv, "G*_TOKEN"]);
  const dir = join(homePath(), "publishing");
  const noteOf = (branch: string, fact: string): string =>
    join("pushes", sha256(`${addressOf(url, "/")} ${branch} ${fact}`));
  const records: Records = {
    note: (branch, facts) => writeFiles(dir, Object.fromEntries(facts.map((fact) => [noteOf(branch, fact), ""]))),
    has: (branch, fact) => existsSync(join(dir, noteOf(branch, fact))),
  };
  const common: CommentTarget = {
    remote,
    forge,
    api,
    tokenFor,
    secrets,
    signal,
    records,
    author: "host",
    statusName: `${OUR_CHECKS}review`,
  };
  if (route === "comment") {
    const asked = OUTGOING.comment.parse(input);
    return { result: await writeComment(await forgeFor(common, "takes no comments"), common, asked) };
  }
  if (route !== "publish") {
    const reader = new SubjectReader(await forgeFor(common, "has no issues or pull requests"), {
      wroteComment: (id) => records.has(NO_BRANCH, commentFact(id)),
      withCommits: (pull, baseCommit, task) =>
        fetchPull(reaching(git, remote, "/", signal), remote, [pull.commit, baseCommit]).then(() => task(git)),
    });
    if (route === "review") return { result: await submitReview(reader, common, OUTGOING.review.parse(input)) };
    return { result: await readIssue(reader, OUTGOING.subject.parse(input)) };
  }

  const [name, email] = await Promise.all(["name", "email"].map((key) => git.maybe(["config", `user.${key}`])));
  let question: Question | undefined;
  const target: PublishTarget = {
    ...common,
    ...{ policy: POLICY, scratch: dir, alternates: objectFoldersOf(repository), shallow: shallowOf(repository) },
    base: await git.maybe(["symbolic-ref", "--quiet", "--short", "HEAD"]),
    identity: name && email ? { name, email } : undefined,
    // The question goes into one line of the journal.
    maxShownBytes: MB,
    async approve(asked) {
      question = isDeepStrictEqual(asked, approved) ? undefined : asked;
      if (question) throw new UserError("it needs an approval");
      return approver;
    },
  };
  return publishChange(target, OUTGOING.publish.parse(input), files).then(
    (result) => ({ result }),
    (error) => (question ? { question } : Promise.reject(error)),
  );
}

const reply = await carryOutOnHost((await json(process.stdin)) as PublisherRequest, abortOnSignals().signal).catch(
  (error) => ({
    error: error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error),
  }),
);
process.stdout.write(JSON.stringify(reply), () => process.exit());
