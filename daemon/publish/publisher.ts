import { mkdir, mkdtemp } from "node:fs/promises";
import { basename, isAbsolute, join } from "node:path";
import { pathToFileURL } from "node:url";
import { AUTHOR, CodeStore, type Git, GitError, makeBare, namesText, setAlternates } from "../../guest/code/index.js";
import type { Question } from "../../guest/journal/index.js";
import {
  clip,
  EXIT,
  MB,
  oneLine,
  plural,
  type Secrets,
  sha256,
  UserError,
  writeFiles,
} from "../../guest/support/index.js";
import type { CommentRequest, PublishRequest } from "../../guest/workflow/index.js";
import { removeFolder } from "../support/folders.js";
import { Serial } from "../support/serial.js";
import { addressOf, type RemoteSource, reaching } from "../workspaces/fetch-source.js";
import { defaultBranchOf } from "../workspaces/git-source.js";
import type { Forge } from "./forge.js";
import { type ForgeChoice, forgeOf } from "./forges.js";
import { checkBranch, inspect, lfsOfChange, type Policy, Refusal } from "./policy.js";
import { forForge, titleForForge } from "./text.js";

const MAX_SHOWN_DIFF = 8 * MB;

/** Where changes go, and on whose word. */
export interface PublishTarget extends Omit<ForgeChoice, "url"> {
  remote: RemoteSource;
  /** The branch that the workspace follows. Pull requests are made against it, if the remote has it. */
  base?: string;
  /** Folders with objects that a change may lean on. */
  alternates: string[];
  shallow?: string;
  /** A folder for a repository of the publisher's own. */
  scratch: string;
  /** Tells this publisher's comments from those of another. */
  author: string;
  policy: Policy;
  secrets: Secrets;
  signal: AbortSignal;
  /** Resolves to whether a person has said yes to this commit. */
  approve(question: Question, commit: string): Promise<boolean>;
  pushes: { note(branch: string, commit: string): void; has(branch: string, commit: string): boolean };
}

export type Published = { branch: string; commit: string; url: string | null };

/** Two jobs that write to one branch or one thread take turns, so that each sees what the other made. */
const turns = new Serial();

/** Every step looks first at what is there, so that it can be run again after a crash at any point. */
export async function publishChange(outlet: PublishTarget, asked: PublishRequest): Promise<Published> {
  await mkdir(outlet.scratch, { recursive: true });
  const store = new CodeStore(await mkdtemp(join(outlet.scratch, "publish-")));
  try {
    const bare = await makeBare(store.dir, asked.commit);
    setAlternates(store.dir, outlet.alternates);
    writeFiles(store.dir, { shallow: outlet.shallow });
    await store.import(bare, asked.files, "--strict");
    const forge = await forgeOf({ ...outlet, url: addressOf(String(outlet.remote.url), "/") }, outlet.signal);
    const { git, url } = reaching(bare, outlet.remote, "/", outlet.signal);
    const base = await checkChange(outlet, asked, git, url, store);
    return await turns.run(`${url} ${asked.branch}`, async () => {
      const commit = await push(outlet, asked, git, url, store);
      return {
        branch: asked.branch,
        commit,
        url: forge ? await openPull(forge, outlet.secrets, { ...asked, commit }, base) : null,
      };
    });
  } catch (error) {
    throw error instanceof GitError ? new Refusal(outlet.secrets.mask(error.message)) : error;
  } finally {
    await removeFolder(store.dir);
  }
}

const TARGET = "refs/remote/target";
const THEIRS = "refs/remote/branch";

const fetchInto = (git: Git, url: string, branch: string, ref: string): Promise<string> =>
  git.run(["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--", url, `+refs/heads/${branch}:${ref}`]);

async function tipOf(git: Git, url: string, branch: string): Promise<string | undefined> {
  const lines = await git.lines(["ls-remote", "--", url, `refs/heads/${branch}`]);
  return lines.find((line) => line.endsWith(`\trefs/heads/${branch}`))?.split("\t")[0];
}

/** Holds it to the policy, and has it approved if that is needed. Resolves to the branch that it is made against. */
async function checkChange(
  outlet: PublishTarget,
  { commit, branch, title, body }: PublishRequest,
  git: Git,
  url: string,
  store: CodeStore,
): Promise<string> {
  const { policy, secrets } = outlet;
  const usual = await defaultBranchOf(git, url);
  const base =
    outlet.base && outlet.base !== usual && outlet.base !== branch && (await tipOf(git, url, outlet.base))
      ? outlet.base
      : usual;
  await checkBranch(git, branch, policy, [usual, outlet.base]);
  if (!base) throw new Refusal(`${url} has no default branch`);
  if (secrets.mask(branch) !== branch) throw new Refusal("the name of its branch holds the value of a secret");
  if ((await git.commitOf(commit)) !== commit) throw new Refusal("its commit did not come with it");
  await fetchInto(git, url, base, TARGET);
  const { files, diff, guarded } = await inspect(git, store, commit, TARGET, policy, secrets);
  if (policy.approval === "none" && guarded.length === 0) return base;

  const warning = guarded.length > 0 ? ` It touches protected files: ${namesText(guarded)}.` : "";
  const text = `Publish "${clip(oneLine(title), 300)}" (${plural(files, "file")}, commit ${commit.slice(0, 12)}) as the branch ${branch} of ${url}?${warning}`;
  if (diff.length > MAX_SHOWN_DIFF)
    throw new Refusal(`it needs approval, and a diff of more than ${MAX_SHOWN_DIFF / MB} MB cannot be shown`);
  const detail = [diff, body && `\nThe description:\n${body}`].join("");
  if (!(await outlet.approve({ text, detail, choices: ["yes", "no"] }, commit)))
    throw new Refusal("it was not approved");
  return base;
}

/** Resolves to the commit that the branch is then at. */
async function push(
  { pushes }: PublishTarget,
  { commit, branch }: PublishRequest,
  git: Git,
  url: string,
  store: CodeStore,
): Promise<string> {
  const tip = await tipOf(git, url, branch);
  if (tip === commit) return commit;
  if (tip) {
    await fetchInto(git, url, branch, THEIRS);
    if (await git.descends(tip, commit)) return commit; // It was pushed before a crash, and people have gone on from it.
    const people = await git.lines([
      "log",
      "--no-show-signature",
      "--format=%ae%n%ce",
      tip,
      `^${TARGET}`,
      `^${commit}`,
    ]);
    if (!pushes.has(branch, tip) && people.some((email) => email !== AUTHOR.email))
      throw new Refusal(`someone else has committed on ${branch}, which is therefore not overwritten`);
  }
  const lfs = await lfsOfChange(git, store, commit, TARGET);
  const origin = git.with({
    settings: [`remote.origin.url=${isAbsolute(url) ? pathToFileURL(url) : url}`, "lfs.locksverify=false"],
  });
  if (lfs.length > 0) await origin.run(["lfs", "push", "--object-id", "origin", ...lfs.map((file) => basename(file))]);
  pushes.note(branch, commit);
  await git.run([
    "push",
    "--quiet",
    "--no-follow-tags",
    "--no-signed",
    `--force-with-lease=refs/heads/${branch}:${tip ?? ""}`,
    "--",
    url,
    `${commit}:refs/heads/${branch}`,
  ]);
  return commit;
}

async function openPull(
  forge: Forge,
  secrets: Secrets,
  { branch, commit, title, body, draft }: PublishRequest,
  base: string,
): Promise<string> {
  const text = {
    title: titleForForge(title, secrets, forge.most.title),
    body: forForge(body, secrets, forge.most.body),
  };
  const pulls = await forge.pullsOf(branch);
  const open = pulls.find(({ isOpen }) => isOpen);
  if (open) await forge.update(open, text);
  // A pull request that people have closed at this very commit is not opened again.
  return (open ?? pulls.find((one) => one.commit === commit) ?? (await forge.open(branch, base, text, draft))).url;
}

/** Writes a comment, or updates the one that the same call wrote before. */
export async function writeComment(
  outlet: Pick<PublishTarget, "remote" | "forge" | "api" | "tokenFor" | "author" | "secrets" | "signal">,
  { number, body, name, on }: CommentRequest,
): Promise<{ url: string }> {
  const url = addressOf(String(outlet.remote.url), "/");
  const forge = await forgeOf({ ...outlet, url }, outlet.signal);
  if (!forge) throw new UserError(`${url} is a plain git remote, which takes no comments`, EXIT.failed);
  const mark = `\n\n<!-- agent-compose ${sha256(`${outlet.author} ${name}`).slice(0, 16)} -->`;
  const text = forForge(body, outlet.secrets, forge.most.body - mark.length) + mark;
  return turns.run(`${url} #${number}`, async () => {
    const thread = await forge.thread(number, on);
    const earlier = (await thread.own()).find((one) => one.body.trimEnd().endsWith(mark.trim()));
    if (earlier && earlier.body !== text) await thread.edit(earlier, text);
    return { url: (earlier ?? (await thread.add(text))).url };
  });
}
