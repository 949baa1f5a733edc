import { sha256 } from "../../guest/support/index.js";
import { subjectCapOf } from "../compose/budget.js";
import { agentOf, type Deployment } from "../compose/deployment.js";
import { declaredNameOf } from "../compose/repository-names.js";
import type { Trigger } from "../compose/triggers.js";
import { dismissalsIn } from "../forge/dismissals.js";
import type { Issue, Place, Pull } from "../forge/forge.js";
import { repositoryKeyOf } from "../forge/forges.js";
import { type News, subjectOf } from "../forge/subject.js";
import type { SubjectView } from "../forge/subject-reader.js";
import { writeComment } from "../publish/comments.js";
import { failOpenStatus } from "../publish/reviews.js";
import { NO_BRANCH, SETS_STATUS } from "../publish/target.js";
import type { JobRequest } from "../scheduler/queue.js";
import type { JobRow } from "../store/jobs.js";
import type { PullOwner } from "../store/pulls.js";
import { type Handled, type SubjectRow, subjectOfJob, unpublishedOf, type WatchKey } from "../store/subjects.js";
import { idOf } from "../support/ids.js";
import { ForgeLink, type WatchServices } from "./forge-link.js";
import type { Rules } from "./news.js";

/** One trigger's watch of its forge. */
export class Watch extends ForgeLink {
  readonly key: WatchKey;
  readonly rules: Rules & { maxOpen: number };
  readonly on: Place["on"];
  readonly repository: string;
  readonly owner: PullOwner;

  constructor(
    services: WatchServices,
    deployment: Deployment,
    agent: string,
    readonly trigger: Trigger,
    signal: AbortSignal,
  ) {
    super(services, deployment, agent, signal);
    const { issues, pull_requests: pulls } = trigger.declared ?? {};
    const { publish, workspace } = agentOf(deployment, agent);
    const { label, mention, max_repairs: maxRepairs = 0 } = issues ?? pulls ?? {};
    this.key = { project: deployment.name, agent, trigger_id: trigger.id };
    this.on = issues ? "issue" : "pull";
    this.repository = repositoryKeyOf(String(publish?.url ?? workspace?.url));
    this.owner = { project: deployment.name, agent: declaredNameOf(agent), repository: this.repository };
    this.rules = {
      ...{ label, mention, maxRepairs, drafts: pulls?.drafts, maxOpen: issues?.max_open ?? Infinity },
      kind: issues ? "issues" : pulls?.own ? "own" : "others",
      since: services.store.subjects.watchOf(this.key)?.since ?? 0,
    };
  }

  get capUsd(): number {
    return subjectCapOf(this.deployment.spec, this.key.agent);
  }

  idOf(number: number): string {
    return idOf("subject", this.key.project, this.owner.agent, this.repository, this.on, String(number));
  }

  /** Says whether this agent has itself pushed a pull request's head. */
  hasPushed(pull: Pull | undefined): boolean {
    return pull !== undefined && !pull.isFork && this.target.records.hasOwn(pull.branch, pull.commit);
  }

  /** Resolves to the job for some news. Its issue reads as it was taken. */
  async requestFor(view: SubjectView, news: News[], { text }: Handled, row?: SubjectRow): Promise<JobRequest> {
    const { reader } = this;
    const pull = view.pull?.isOpen ? view.pull : undefined;
    const kept = unpublishedOf(row);
    const unpublished = kept && kept.head === pull?.commit ? { base: kept.base, commit: kept.commit } : undefined;
    const issue = view.issue && { ...view.issue, ...(text && { title: text.title, body: text.body }) };
    const { number, url } = (issue ?? pull) as Issue;
    const subject = await subjectOf(reader.forge, { ...view, issue }, news, {
      unpublished,
      mention: this.rules.mention,
      dismissed: this.services.store.findings.dismissedFor(
        { ...this.key, repository: this.repository, id: this.idOf(number) },
        dismissalsIn(view.thread).map(({ key }) => key),
      ),
    });
    return {
      deployment: this.deployment,
      agent: this.key.agent,
      trigger: this.trigger,
      payload: JSON.stringify({ subject }),
      subject: {
        ...{ id: this.idOf(number), on: this.on, number, url },
        checkout: unpublished?.commit ?? pull?.commit,
        isUnpublished: unpublished !== undefined,
        isStrangers: this.rules.kind === "others" && pull && (pull.isFork || !(await reader.isMember(pull.author))),
        pull: pull && { number: pull.number, branch: pull.branch, head: pull.commit, base: pull.base },
      },
    };
  }

  /** Writes those of a subject's notices that it does not have yet. */
  async tell(row: SubjectRow, notices: Record<string, string>): Promise<void> {
    if (!agentOf(this.deployment, this.key.agent).publish) return;
    const told: Record<string, string> = JSON.parse(row.told);
    for (const [name, body] of Object.entries(notices)) {
      const hash = sha256(body).slice(0, 16);
      if (told[name] === hash) continue;
      const comment = { number: row.number, on: this.on, name: `subject ${name}`, body };
      await writeComment(this.reader.forge, this.target, comment);
      told[name] = hash;
      this.services.store.subjects.update(row.id, { told: JSON.stringify(told) });
    }
  }

  /** A job that dies or is stopped cannot say so in its status. */
  async failStatus(row: SubjectRow, pull: Pull, job: JobRow): Promise<void> {
    const [told, name] = [JSON.parse(row.told), `status ${job.id} ${job.attempt}`];
    const commit = subjectOfJob(job)?.pull?.head;
    if (told[name] || !commit || !this.target.records.hasOwn(NO_BRANCH, SETS_STATUS)) return;
    await failOpenStatus(
      this.reader.forge,
      this.target,
      pull,
      commit,
      `The review's job ${job.status === "failed" ? "failed" : "was canceled"}`,
    );
    this.services.store.subjects.update(row.id, { told: JSON.stringify({ ...told, [name]: "set" }) });
  }
}
