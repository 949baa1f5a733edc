// A publication is planned from what the remote has, approved if that is needed, and then carried out. After an
// approval it is planned again, since the remote may have changed meanwhile. For the same reason it can be run again
// after a crash at any point.

import { mkdir, mkdtemp } from "node:fs/promises";
import { basename, isAbsolute, join } from "node:path";
import { pathToFileURL } from "node:url";
import { CodeStore, type Git, GitError, makeBare, namesText, setAlternates } from "../../guest/code/index.js";
import type { Question } from "../../guest/journal/index.js";
import { plural, visible, writeFiles } from "../../guest/support/index.js";
import type { Published, PublishRequest } from "../../guest/workflow/index.js";
import type { Forge, Pull, PullText } from "../forge/forge.js";
import { forgeOf } from "../forge/forges.js";
import { removeFolder } from "../support/folders.js";
import { Serial } from "../support/serial.js";
import { causeOf, reaching } from "../workspaces/fetch-source.js";
import { type Branch, commitsOf, fetchTip, heldBy, lookAt, readBranch, wouldLose } from "./branch.js";
import { type Destination, outgoingCommit } from "./commits.js";
import { checkBranch, type Inspected, inspect, Refusal } from "./policy.js";
import { bodyOf, closedWith, editsTo, factsOf } from "./pull.js";
import { showChange } from "./shown.js";
import { signingWith } from "./signing.js";
import { baseFact, OPENED, type PublishTarget } from "./target.js";
import { forForge, titleForForge } from "./text.js";

const MAX_SUBJECT_LENGTH = 250;

/** Two jobs that write to one branch take turns, so that each sees what the other made. */
const turns = new Serial();

/** One request, with the publisher's own repository that has its commits. */
interface Publication {
  to: PublishTarget;
  asked: PublishRequest;
  git: Git;
  store: CodeStore;
  url: string;
  forge?: Forge;
  approver?: string;
}

interface Plan extends Destination, Inspected {
  commit: string;
  /** The commit at which the change leaves the base branch. */
  fork: string;
  needsPush: boolean;
  /** The branch's open pull request. */
  pull?: Pull;
  /** All the text of a new pull request, or what is to change in the open one. */
  text: Partial<PullText>;
  warnings: string[];
}

/** `files` are the paths of the change's pack, and then of the content of its LFS files. */
export async function publishChange(to: PublishTarget, asked: PublishRequest, files: string[]): Promise<Published> {
  await mkdir(to.scratch, { recursive: true });
  const store = new CodeStore(await mkdtemp(join(to.scratch, "publish-")));
  try {
    const bare = await makeBare(store.dir, asked.commit);
    setAlternates(store.dir, to.alternates);
    writeFiles(store.dir, { shallow: to.shallow });
    await store.importFiles(bare, files);
    if ((await bare.commitOf(asked.commit)) !== asked.commit) throw new Refusal("its commit did not come with it");
    return await publishApproved(to, asked, store, bare);
  } catch (error) {
    throw error instanceof GitError ? new Refusal(to.secrets.mask(causeOf(error, to.remote))) : error;
  } finally {
    await removeFolder(store.dir);
  }
}

async function publishApproved(
  first: PublishTarget,
  asked: PublishRequest,
  store: CodeStore,
  bare: Git,
): Promise<Published> {
  let [approved, approver]: [Question?, string?] = [];
  for (let to = first; ; to = (await to.renewed?.()) ?? to) {
    const { git, url } = reaching(
      to.signingKey ? signingWith(bare, store.dir, to.signingKey) : bare,
      to.remote,
      "/",
      to.signal,
    );
    const publication = { to, asked, store, git, url, approver, forge: await forgeOf({ ...to, url }, to.signal) };
    const outcome = await turns.run(`${url} ${asked.branch}`, async () => {
      const plan = await planOf(publication);
      if ("url" in plan) return plan;
      const question = await questionOf(publication, plan);
      const isApproved = !question || (question.text === approved?.text && question.detail === approved.detail);
      return isApproved ? carryOut(publication, plan) : { question, plan };
    });
    if (!("question" in outcome)) return outcome;
    const { commit, fork, lfs, pull } = outcome.plan;
    approver = await to.approve(outcome.question, {
      commit,
      fork,
      dir: store.dir,
      hasLfs: lfs.length > 0,
      pull: pull?.number,
    });
    approved = outcome.question;
  }
}

async function destinationOf({ to, asked: { branch: name }, git, url }: Publication): Promise<Destination> {
  const remote = await lookAt(git, url);
  await checkBranch(git, name, to.policy, [remote.defaultBranch, to.base]);
  if (to.secrets.mask(name) !== name) throw new Refusal("the name of its branch holds the value of a secret");
  const base = to.base && remote.tips.has(to.base) ? to.base : remote.defaultBranch;
  if (!base) throw new Refusal(`${url} has no default branch`);
  const target = await fetchTip(git, url, `refs/heads/${base}`);
  const tip = remote.tips.has(name) ? await fetchTip(git, url, `refs/heads/${name}`) : undefined;
  return { remote, base, target, branch: await readBranch(git, name, tip, target, to.records) };
}

/** Only looks. Where people have closed a pull request with this very change, that is the result. */
async function planOf(publication: Publication): Promise<Plan | Published> {
  const { to, asked, git, store, url, forge } = publication;
  const { secrets, identity, records } = to;
  const destination = await destinationOf(publication);
  const { target, branch } = destination;
  const subject = titleForForge(asked.message ?? asked.title, secrets, MAX_SUBJECT_LENGTH);
  const outgoing = await outgoingCommit(git, asked, destination, {
    subject,
    identity,
    isSigned: Boolean(to.signingKey),
  });
  const fork = await git.maybe(["merge-base", target, outgoing.commit]);
  if (!fork) throw new Refusal("it shares no history with the repository");

  const pulls = (await forge?.pullsOf(asked.branch)) ?? [];
  const pull = pulls.find(({ isOpen }) => isOpen);
  if (to.follows && !pull) throw new Refusal(`its pull request ${to.follows} is no longer open`);
  const closed = pull ? undefined : await closedWith(git, url, pulls, outgoing.commit, fork);
  if (closed) {
    const warnings = [`The same change was in ${closed.url}, which is closed, so nothing was sent.`];
    return { branch: asked.branch, ...closed, warnings };
  }

  const held = await heldBy(git, branch, outgoing.commit, fork);
  const commit = held ?? outgoing.commit;
  const inspected = await inspect(git, store, { commit, fork, target }, to.policy, secrets);
  if (!held) await checkReplaceable(publication, branch, commit, target);
  const whole = forge && {
    title: titleForForge(asked.title, secrets, forge.most.title),
    body: bodyOf(asked.body, pull, publication.approver, (words, room) =>
      forForge(words, secrets, forge.most.body - room),
    ),
  };
  const text = whole && pull ? editsTo(pull, whole, (fact) => records.has(asked.branch, fact)) : { ...whole };
  const warnings = outgoing.warning ? [outgoing.warning] : [];
  return { ...destination, ...inspected, commit, fork, needsPush: !held, pull, text, warnings };
}

async function checkReplaceable(
  { git, asked }: Publication,
  branch: Branch,
  commit: string,
  target: string,
): Promise<void> {
  const lost = await wouldLose(git, branch, commit, target);
  if (lost)
    throw new Refusal(
      `someone else has committed on ${asked.branch} (${lost.slice(0, 12)}), which is therefore not overwritten. Start from it with worktree({ base: "origin/${asked.branch}" }), or name another branch`,
    );
}

/** Resolves to nothing where the policy needs no approval, or where nothing would be written. */
async function questionOf(
  { to, asked, git, store, url, forge }: Publication,
  plan: Plan,
): Promise<Question | undefined> {
  const { commit, fork, files, guarded, warnings, branch, pull } = plan;
  const isFollowUp = (pull !== undefined || !forge) && branch.commits.some(({ id }) => branch.isOurs(id));
  const isFree = to.policy.approval === "none" || (to.policy.approval === "first" && isFollowUp);
  if (isFree && guarded.length === 0) return undefined;
  if (!plan.needsPush && Object.keys(plan.text).length === 0) return undefined;
  const { diff, unshown } = await showChange(git, store, fork, commit, to.maxShownBytes);
  const title = titleForForge(asked.title, to.secrets, MAX_SUBJECT_LENGTH).replaceAll("\u200b", "");
  const text = [
    `Publish "${title}" (${plural(files, "file")}, commit ${commit.slice(0, 12)}) as the branch ${asked.branch} of ${url}?`,
    guarded.length > 0 && `It touches protected files: ${namesText(guarded)}.`,
    unshown.length > 0 && `These binary files are too large to be shown: ${namesText(unshown, unshown.length)}.`,
    ...warnings,
  ];
  const description = asked.body ? `\nThe description:\n${visible(asked.body.replaceAll("\r\n", "\n"))}` : "";
  return { text: text.filter(Boolean).join(" "), detail: diff + description, choices: ["yes", "no"] };
}

async function carryOut(publication: Publication, plan: Plan): Promise<Published> {
  const { to, asked, forge } = publication;
  const { commit, text, warnings } = plan;
  if (plan.needsPush) await push(publication, plan);
  to.records.note(asked.branch, [...factsOf(text), ...(plan.pull ? [] : [OPENED])]);
  if (plan.pull && Object.keys(text).length > 0) await forge?.update(plan.pull, text);
  const pull = plan.pull ?? (await forge?.open(asked.branch, plan.base, text as PullText, asked.draft));
  return { branch: asked.branch, commit, url: pull?.url ?? null, number: pull?.number, warnings };
}

async function push({ to, asked, git, url }: Publication, { commit, fork, target, branch, lfs }: Plan): Promise<void> {
  const origin = git.with({
    settings: [`remote.origin.url=${isAbsolute(url) ? pathToFileURL(url) : url}`, "lfs.locksverify=false"],
  });
  if (lfs.length > 0) await origin.run(["lfs", "push", "--object-id", "origin", ...lfs.map((file) => basename(file))]);
  // What the branch has already may be a person's, and does not become ours by being pushed again.
  const added = await commitsOf(git, commit, `^${target}`, ...(branch.tip ? [`^${branch.tip}`] : []));
  to.records.note(asked.branch, [...added.map(({ id }) => id), baseFact(fork)]);
  const ref = `refs/heads/${asked.branch}`;
  const lease = `--force-with-lease=${ref}:${branch.tip ?? ""}`;
  await git.run(["push", "--quiet", "--no-follow-tags", "--no-signed", lease, "--", url, `${commit}:${ref}`]);
}
