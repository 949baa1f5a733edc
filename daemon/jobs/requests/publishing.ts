import { clip, MB, oneLine, UserError } from "../../../guest/support/index.js";
import { Declined, OUTGOING, type PublishRequest } from "../../../guest/workflow/index.js";
import { bytesOf } from "../../compose/fields.js";
import { declaredNameOf } from "../../compose/repository-names.js";
import { remoteOf } from "../../forge/agent-remote.js";
import type { Place } from "../../forge/forge.js";
import { repositoryKeyOf } from "../../forge/forges.js";
import { agentTargetOf } from "../../publish/agent-target.js";
import { OPENED, type PublishTarget } from "../../publish/target.js";
import type { PullRow } from "../../store/pulls.js";
import type { Unpublished } from "../../store/subjects.js";
import type { Origin } from "../../workspaces/origin.js";
import type { Job } from "../job.js";
import { tellResult } from "../messages.js";
import { askPerson, type GuestRequest, type GuestRoute, guestRoute } from "./request.js";

const TITLE_LENGTH = 250;

type AgentTarget = ReturnType<typeof agentTargetOf>;

const originOf = ({ job, sandboxId }: GuestRequest): Origin | undefined =>
  job.services.sandboxes.workspaces.noteOf(sandboxId)?.now;

/** Only the daemon's own records say where a job may publish. They are the latest, so that a mended token counts for a job that waits. */
async function targetOf(request: GuestRequest): Promise<AgentTarget> {
  const { job } = request;
  const { store, row, subject } = job;
  const remote = await remoteOf(store.projects.known(row.project), row.agent, originOf(request)?.pin.origin);
  const signal = AbortSignal.any([request.signal, job.signal]);
  const pull = subject && (store.subjects.get(subject.id)?.pull ?? subject.pull?.number);
  const places: Place[] = subject ? [subject, ...(pull ? [{ on: "pull" as const, number: pull }] : [])] : [];
  return { ...agentTargetOf(store, row, remote, { secrets: job.secretsWith([remote.token]), signal }), places };
}

/** Throws unless a job may write one more thing. */
function policyFor({ store, row, deployment }: Job, what: string): PublishTarget["policy"] {
  const { publish } = store.projects.known(row.project).spec.agents[row.agent] ?? {};
  if (!publish)
    throw new UserError(`${row.agent} may not publish or comment: give it a publish key in ${deployment.file}`);
  if (row.mock) throw new UserError("nothing leaves a rehearsal");
  if (!store.runCode.countPublication(row.id, what, publish.max_publications))
    throw new UserError(
      `a job may write to ${publish.max_publications} branches and comments at most (publish.max_publications)`,
    );
  return { ...publish, maxFiles: publish.max_files, maxBytes: bytesOf(publish.max_bytes) };
}

async function publishTargetOf(request: GuestRequest, asked: PublishRequest): Promise<AgentTarget & PublishTarget> {
  const { job } = request;
  const { store, row, services, subject, agent } = job;
  const { workspaces } = services.sandboxes;
  const policy = policyFor(job, `branch ${asked.branch}`);
  const origin = originOf(request);
  const followed = subject?.pull?.branch === asked.branch ? subject.pull : undefined;
  const keep = (change: Unpublished | null): void => {
    if (subject) store.subjects.update(subject.id, { unpublished: change && JSON.stringify(change) });
  };
  const target = await targetOf(request);
  const { author: identity, signing_key: signingKey } =
    store.projects.known(row.project).spec.agents[row.agent]?.publish ?? {};
  return {
    ...{ ...target, identity, signingKey },
    renewed: () => publishTargetOf(request, asked),
    ...{ policy, scratch: job.dir, shallow: origin?.pin.shallow, maxShownBytes: 8 * MB, follows: followed?.number },
    base: followed?.base ?? origin?.pin.branch ?? agent.workspace?.ref?.replace(/^refs\/heads\//, ""),
    alternates: origin ? [workspaces.mirror(row.project, origin.mirror).objects] : [],
    async approve(question, { commit, fork, dir, hasLfs, pull }) {
      // If news replaces this job, the next finds the change in the mirror. That has no room for a run's LFS files.
      if (subject && origin && !hasLfs) {
        const ref = `${commit}:refs/subjects/${subject.id}`;
        await workspaces.inMirror(row.project, origin.mirror, (mirror) => mirror.fetch(mirror.git, dir, [ref]));
        keep({ base: fork, commit, head: subject.pull?.head });
      }
      let wish = 0;
      const answer = await askPerson(request, { ...question, key: `publish ${commit}`, reusesFrom: "agent" }, (id) => {
        // Somebody else's pull request does not become ours by a question.
        if (!pull || isOwnPull(job, target, asked))
          wish = notePull(job, target, asked, { question_id: id, number: pull });
      });
      if (answer.choice === question.choices[0]) return answer.by;
      store.pulls.decline(wish);
      keep(null);
      store.questions.noteDeclined(row.id, asked.commit, answer.id);
      throw new Declined(answer);
    },
  };
}

const isOwnPull = ({ subject }: Job, { records }: AgentTarget, { branch }: PublishRequest): boolean =>
  subject?.on === "issue" || records.hasOwn(branch, OPENED);

/** Notes what a job publishes or asks to. An issue's first pull request becomes part of its subject. */
function notePull(
  { store, row, subject }: Job,
  { url: address, secrets }: AgentTarget,
  { branch, title }: PublishRequest,
  facts: Partial<Pick<PullRow, "number" | "url" | "question_id">>,
): number {
  const known = subject?.on === "issue" ? store.subjects.get(subject.id) : undefined;
  const issue = known && (known.pull ?? facts.number) === facts.number ? known : undefined;
  const owner = { project: row.project, agent: declaredNameOf(row.agent), repository: repositoryKeyOf(address) };
  const shown = { branch, title: clip(oneLine(secrets.mask(title)), TITLE_LENGTH), subject_id: issue?.id ?? null };
  return store.db.durably(() => {
    if (issue && facts.number) store.subjects.update(issue.id, { pull: facts.number });
    return store.pulls.note(owner, row.id, { ...shown, ...facts });
  });
}

export const PUBLISH_ROUTES: Record<string, GuestRoute> = {
  publish: guestRoute(OUTGOING.publish, async (request, given) => {
    const { job, files } = request;
    const { store, row, subject } = job;
    // A resume asks again, perhaps when the pull request is open and nobody would be asked any more.
    const declined = store.questions.declined(row.id, given.commit);
    if (declined) throw new Declined(declined);
    // The job's own workspace may be a change that is still to be published.
    const bases = given.bases.filter((one) => !subject?.isUnpublished || one !== subject.checkout);
    const asked = { ...given, bases };
    const target = await publishTargetOf(request, asked);
    const { publishChange } = await import("../../publish/publisher.js");
    const published = await publishChange(target, asked, files);
    const { branch, commit, url, number } = published;
    if (number && isOwnPull(job, target, asked)) notePull(job, target, asked, { number, url });
    if (subject) store.subjects.update(subject.id, { unpublished: null });
    job.log({ type: "scheduler.change.published", message: `${commit.slice(0, 12)} as ${url ?? branch}` });
    tellResult(job, `${branch} ${commit}`, {
      happened: `published ${branch}`,
      text: asked.title,
      link: url ?? undefined,
    });
    return published;
  }),
  comment: guestRoute(OUTGOING.comment, async (request, asked) => {
    policyFor(request.job, `comment ${asked.number} ${asked.replyTo ?? asked.name}`);
    const target = await targetOf(request);
    const { forgeFor, writeComment } = await import("../../publish/comments.js");
    const written = await writeComment(await forgeFor(target, "takes no comments"), target, asked);
    request.job.log({ type: "scheduler.comment.written", message: written.url });
    return written;
  }),
  review: guestRoute(OUTGOING.review, async (request, given) => {
    const { job } = request;
    const { store, row, services, subject } = job;
    policyFor(job, `review ${given.number} ${given.name}`);
    const target = await targetOf(request);
    if (!job.agent.workspace) throw new UserError("only an agent with a workspace can submit a review");
    // A stranger's code must not clear another pull request.
    const own = subject && target.places?.some(({ on, number }) => on === "pull" && number === given.number);
    if (subject && !own) throw new UserError(`a job for #${subject.number} can review only its own pull request`);
    const { agentReaderOf } = await import("../../publish/agent-reader.js");
    const { submitReview } = await import("../../publish/reviews.js");
    const reader = await agentReaderOf(
      services.sandboxes.workspaces,
      store.projects.known(row.project),
      row.agent,
      target,
    );
    const asked = { ...given, commit: subject?.on === "pull" ? subject.pull?.head : given.commit };
    const submitted = await submitReview(reader, target, asked);
    if (!submitted.url) return submitted;
    store.db.durably(() => store.findings.noteReview(row, subject?.id, asked, (text) => target.secrets.mask(text)));
    job.log({ type: "scheduler.review.submitted", message: submitted.url });
    return submitted;
  }),
  subject: guestRoute(OUTGOING.subject, async (request, asked) => {
    const { store, row, services, agent, subject, trigger } = request.job;
    // It reads with the project's token, and a stranger's code could ask for any issue.
    if (subject || trigger?.declared?.checkout || !agent.publish || !agent.workspace)
      throw new UserError(
        "only an agent with a workspace and a publish key can read an issue, in a job that has no subject or checkout",
      );
    const { agentReaderOf } = await import("../../publish/agent-reader.js");
    const { readIssue } = await import("../../forge/subject.js");
    const deployment = store.projects.known(row.project);
    return readIssue(
      await agentReaderOf(services.sandboxes.workspaces, deployment, row.agent, await targetOf(request)),
      asked,
    );
  }),
};
