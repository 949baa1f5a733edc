// One look at a forge: each subject is read, `news.ts` decides, and that is carried out.

import { MINUTE, UserError } from "../../guest/support/index.js";
import { dismissalsIn } from "../forge/dismissals.js";
import { ForgeError, type Issue, type Pull, unless } from "../forge/forge.js";
import { outstandingIn } from "../forge/subject.js";
import type { SubjectView } from "../forge/subject-reader.js";
import type { JobRequest } from "../scheduler/queue.js";
import { type JobRow, stopOf } from "../store/jobs.js";
import { awaitedIn } from "../store/phase.js";
import { handledIn, type SubjectRow } from "../store/subjects.js";
import { type Decision, decide, type JobState } from "./news.js";
import { noticesOf, type Standing, standingText } from "./notices.js";
import { pullStateOf } from "./published.js";
import type { Watch } from "./watch.js";

/** A job that failed up to this long before the forge was found to be away is taken to have failed for that. */
const OUTAGE_MARGIN_MS = MINUTE;

/** `awaySince` is set if the last look failed. It throws the first error, after it has tried the other subjects. */
export async function poll(watch: Watch, awaySince: number | undefined): Promise<void> {
  const { subjects } = watch.services.store;
  const rows = subjects.of(watch.key).filter(({ id, number }) => id === watch.idOf(number));
  // What a job has done is on the forge only once it has ended. So its state is taken before the forge is read.
  const jobs = new Map(rows.map(({ id }) => [id, subjects.jobOf(id)]));
  const { items, pulls } = await list(watch, rows);
  const errors: unknown[] = [];
  for (const number of new Set([...rows.map((row) => row.number), ...[...items.keys()].sort((a, b) => a - b)])) {
    try {
      const id = watch.idOf(number);
      const job = jobs.has(id) ? jobs.get(id) : subjects.jobOf(id);
      await follow(watch, number, { item: items.get(number), pulls, job, awaySince });
    } catch (error) {
      if (watch.signal.aborted || (error instanceof ForgeError && [undefined, 429].includes(error.status))) throw error;
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}

async function list(
  watch: Watch,
  rows: SubjectRow[],
): Promise<{ items: Map<number, Issue>; pulls: Map<number, Pull> }> {
  const reader = await watch.beginRound();
  const { kind, label } = watch.rules;
  const needsPulls = kind !== "issues" || rows.some(({ pull }) => pull !== null);
  const pulls = needsPulls ? await reader.forge.openPulls() : [];
  const issueOf = (number: number): string | null | undefined =>
    watch.services.store.pulls.find(watch.owner, number)?.subject_id;
  const items =
    kind === "issues"
      ? await reader.forge.issuesWith(String(label))
      : pulls.filter(({ number }) => issueOf(number) === (kind === "own" ? null : undefined));
  const isLabelled = ({ labels }: Issue): boolean =>
    !label || labels.some((one) => one.toLowerCase() === label.toLowerCase());
  return { items: byNumber(items.filter(isLabelled)), pulls: byNumber(pulls) };
}

const byNumber = <Item extends Issue>(items: Item[]): Map<number, Item> =>
  new Map(items.map((one) => [one.number, one]));

interface Found {
  /** This is absent if the list does not have it, which it may also miss while its pages shift. */
  item?: Issue;
  pulls: Map<number, Pull>;
  job?: JobRow;
  awaySince?: number;
}

async function viewOf(watch: Watch, number: number, row: SubjectRow | undefined, found: Found): Promise<SubjectView> {
  const { reader } = watch;
  const { kind, label } = watch.rules;
  const issue = kind === "issues" ? (found.item ?? (await reader.forge.issue(number))) : undefined;
  const ofPull = kind === "issues" ? row?.pull : number;
  const pull = ofPull ? (found.pulls.get(ofPull) ?? (await reader.forge.pull(ofPull))) : undefined;
  if (kind !== "others") return reader.complete(await reader.read(issue, pull, label));
  // Of a thousand open pull requests, few have anything of ours to reply to.
  const isQuiet = !watch.rules.mention && watch.services.store.subjects.jobCount(watch.idOf(number)) === 0;
  return isQuiet ? { pull, thread: [], checks: [] } : reader.read(undefined, pull);
}

/** Resolves to a pull request of somebody else's with all that its job is given. */
async function whole(watch: Watch, view: SubjectView): Promise<SubjectView> {
  const { reader } = watch;
  return watch.rules.kind === "others" ? reader.complete(await reader.read(undefined, view.pull)) : view;
}

function stateOf(job: JobRow | undefined, awaySince?: number): JobState {
  if (!job) return "none";
  if (job.completed_at === null)
    return awaitedIn(job.phase) === "answer" && !job.stopping ? "awaits-answer" : "working";
  if (job.status === "succeeded") return "done";
  if (job.status !== "failed") return stopOf(job)?.cause ?? "done";
  return awaySince !== undefined && job.completed_at > awaySince - OUTAGE_MARGIN_MS ? "interrupted" : "failed";
}

async function follow(watch: Watch, number: number, found: Found): Promise<void> {
  const { store } = watch.services;
  const { subjects } = store;
  const id = watch.idOf(number);
  const known = subjects.get(id);
  const hasOwner = watch.deployment.triggers[watch.key.agent]?.some((one) => one.id === known?.trigger_id);
  if (known && !known.is_ended && hasOwner && known.trigger_id !== watch.trigger.id) return;

  const view = await viewOf(watch, number, known, found);
  const { url = known?.url ?? "", title = known?.title ?? "" } = view.issue ?? view.pull ?? {};
  const row = subjects.get(id) ?? subjects.add({ ...watch.key, repository: watch.repository, id, number, url, title });
  const decision = decide(watch.rules, handledIn(row.handled), {
    view,
    job: stateOf(found.job, found.awaySince),
    isOwnHead: watch.hasPushed(view.pull),
    hasRoom: subjects.busyCount(watch.key, id) < watch.rules.maxOpen,
  });
  const request = decision.action === "start" ? await prepare(watch, view, decision, row) : undefined;
  // The job moved on meanwhile, or the forge's list lags behind a push. The next look has both.
  const latest = subjects.jobOf(id);
  const hasMoved =
    latest?.id !== found.job?.id || stateOf(latest) !== stateOf(found.job) || row.pull !== (known?.pull ?? null);
  if (hasMoved || (decision.action === "start" && !request)) return;
  watch.signal.throwIfAborted();

  const changes = { ...watch.key, url, title, handled: JSON.stringify(decision.handled) };
  store.db.transaction(() => {
    save(watch, row, { ...changes, ...(decision.action === "end" ? { unpublished: null } : { is_ended: 0 }) });
    if (request) start(watch, row, request, view);
    if (view.pull && watch.rules.kind !== "others")
      store.pulls.setState(watch.owner, view.pull.number, pullStateOf(view));
    for (const { key } of dismissalsIn(view.thread)) store.findings.close(id, key, "dismissed");
  });
  if (latest) await steer(watch, latest, decision);

  const job = subjects.jobOf(id);
  const standing: Standing = {
    ...{ rules: watch.rules, view, decision, job, state: stateOf(job), capUsd: watch.capUsd },
    jobCount: subjects.jobCount(id),
    spentUsd: store.ledger.countedForSubject(id),
  };
  save(watch, row, { standing: standingText(standing) });
  if (decision.action === "replace") return;
  if (decision.action !== "end") {
    await watch.tell(row, noticesOf(standing));
    const hasGivenUp = watch.rules.kind === "others" && job?.completed_at && job.status !== "succeeded";
    if (hasGivenUp && view.pull) await watch.failStatus(subjects.get(id) ?? row, view.pull, job);
    return;
  }
  // It is not looked at again, so it is told first. It may have been deleted or locked.
  await watch.tell(row, noticesOf(standing)).catch(unless(403, 404, 410, 423));
  save(watch, row, { is_ended: 1, is_merged: Number(decision.why === "merged") });
}

async function prepare(
  watch: Watch,
  view: SubjectView,
  { news, handled }: Decision & { action: "start" },
  row: SubjectRow,
): Promise<JobRequest | undefined> {
  const { pull } = view;
  const tip = pull?.isOpen && !pull.isFork ? await watch.reader.forge.tipOf(pull.branch) : undefined;
  return tip && tip !== pull?.commit ? undefined : watch.requestFor(await whole(watch, view), news, handled, row);
}

/** An idle look writes nothing. */
function save({ services }: Watch, row: SubjectRow, changes: Partial<SubjectRow>): void {
  const differing = Object.entries(changes).filter(([name, value]) => row[name as keyof SubjectRow] !== value);
  services.store.subjects.update(row.id, Object.fromEntries(differing));
}

function start(
  { services: { store, jobs }, owner }: Watch,
  row: SubjectRow,
  request: JobRequest,
  view: SubjectView,
): void {
  if (!view.pull?.isOpen) store.subjects.update(row.id, { pull: null });
  if (!request.subject?.isUnpublished) store.subjects.update(row.id, { unpublished: null });
  const { id } = jobs.queue.ask(request, { kind: "scheduler", source: "forge" });
  if (view.pull?.isOpen) store.pulls.addJob(owner, view.pull.number, id);
}

async function steer({ services: { jobs } }: Watch, job: JobRow, decision: Decision): Promise<void> {
  if (decision.action === "resume") jobs.takeUp(job, "it was interrupted");
  if (decision.action === "replace") await jobs.stop(job.id, "replaced by news on its subject", { cause: "replaced" });
  if (decision.action === "end" && job.completed_at === null)
    await jobs.stop(job.id, `its subject was ${decision.why}`);
}

/** Resolves to the job that a person asks for. It gets all that the forge shows to be waiting. */
export async function requestByHand(watch: Watch, number: number, mock: boolean | undefined): Promise<JobRequest> {
  const { subjects } = watch.services.store;
  const id = watch.idOf(number);
  await watch.beginRound();
  const known = subjects.get(id);
  const view = await whole(watch, await viewOf(watch, number, known, { pulls: new Map() }));
  const item = watch.on === "issue" ? view.issue : view.pull;
  if (!item?.isOpen)
    throw new UserError(`${watch.repository} has no open ${watch.on === "issue" ? "issue" : "pull request"} ${number}`);
  const situation = { view, job: "none", isOwnHead: false, hasRoom: true } as const;
  const decision = decide({ ...watch.rules, maxRepairs: Infinity }, handledIn(known?.handled), situation);
  const push = { kind: "push", key: `push ${view.pull?.commit}` } as const;
  const news = watch.rules.kind === "others" ? [push] : outstandingIn(view);
  const request = { ...(await watch.requestFor(view, news, decision.handled, known)), mock };
  if (mock) return request;

  if (decision.action === "end" || (decision.action === "wait" && decision.why))
    throw new UserError(
      `#${number} is not one of this trigger's subjects now, so it can only be rehearsed, with --mock`,
    );
  watch.services.jobs.queue.checkRoom(request, "scheduler");
  const row =
    subjects.get(id) ??
    subjects.add({ ...watch.key, repository: watch.repository, id, number, url: item.url, title: item.title });
  const pull = view.pull?.isOpen ? row.pull : null;
  save(watch, row, { handled: JSON.stringify(decision.handled), is_ended: 0, pull });
  return request;
}
