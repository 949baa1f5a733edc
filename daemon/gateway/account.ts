import { ID } from "../../guest/journal/index.js";
import {
  type Account,
  type Cap,
  DEFAULT_BACK_OFF_MS,
  dayOf,
  loadPricer,
  nextDay,
  PAYER_HEADERS,
  Purse,
  parkAtCap,
} from "../../guest/meter/index.js";
import { clip, oneLine } from "../../guest/support/index.js";
import { covers, dayCapsOf, runCapOf, subjectCapOf } from "../compose/budget.js";
import type { Payer } from "../store/ledger.js";
import type { Store } from "../store/store.js";
import { subjectOfJob } from "../store/subjects.js";
import type { Exchange } from "./exchange.js";

const purses = new WeakMap<Store, Purse>();

/** By the latest revision, so that `up` with a higher cap reaches runs that are under way. */
export function capsOf({ projects, ledger, jobs }: Store, payer: Payer): Cap[] {
  const { project, agent, job, run } = payer;
  const { spec } = projects.known(project);
  const now = Date.now();
  const daily = dayCapsOf(spec)
    .filter((cap) => covers(cap, agent))
    .map(
      (cap): Cap => ({
        id: `${project}/${cap.agent ?? ""}`,
        usd: cap.usd,
        spent: () => ledger.countedOn(project, dayOf(now), cap),
        park: (spent) =>
          parkAtCap({ dayOf: cap.agent ?? project, usd: cap.usd, spent, isInComposeFile: true }, run, nextDay(now)),
      }),
    );
  const given = ledger.givenCap(job || run);
  const usd = given ?? runCapOf(spec, agent);
  const row = jobs.get(job);
  const batch = given === undefined ? row?.batch : undefined;
  const ofRun: Cap = {
    id: batch ?? `${project}/${agent}/${job || run}`,
    usd,
    spent: () => (batch ? ledger.countedForBatch(batch) : ledger.countedFor(payer)),
    park: (spent) => parkAtCap({ usd, spent, isInComposeFile: given === undefined }, run),
  };
  const subject = subjectOfJob(row ?? {});
  const perSubject = subjectCapOf(spec, agent);
  const ofSubject: Cap | undefined = subject && {
    id: subject.id,
    usd: perSubject,
    spent: () => ledger.countedForSubject(subject.id),
    park: (spent) => parkAtCap({ subject: subject.number, usd: perSubject, spent, isInComposeFile: true }, run),
  };
  return [ofRun, ...(ofSubject ? [ofSubject] : []), ...daily].filter((cap) => cap.usd < Infinity);
}

export function accountOf(store: Store, payer: Payer): Account {
  const purse = purses.get(store) ?? new Purse();
  purses.set(store, purse);
  return {
    backOffMs: DEFAULT_BACK_OFF_MS,
    pricer: () => loadPricer(store.projects.known(payer.project).spec.prices),
    // One project's price for a model says nothing of another's.
    admit: (intent, signal) =>
      purse.admit(() => capsOf(store, payer), { ...intent, model: `${payer.project} ${intent.model}` }, signal),
    record({ usage, model = "", failure }) {
      if (usage) store.ledger.add(payer, model, usage);
      if (failure?.code === "cap") logCap(store, payer.job, failure.message);
    },
  };
}

/** Once for a job, since programs try again. */
function logCap({ jobs }: Store, jobId: string, message: string): void {
  const type = "scheduler.budget.reached";
  if (jobs.get(jobId) && !jobs.logsAfter(jobId, 0).some((row) => row.type === type))
    jobs.log(jobId, { type, level: "warn", message });
}

/** A sandbox can name a job and a run as it likes, but only a job that is working in it is taken. */
export function payerOf({ store, project, agent, sandboxId, request: { headers } }: Exchange): Payer {
  const said = (name: keyof typeof PAYER_HEADERS): string => String(headers[PAYER_HEADERS[name]] ?? "");
  const users = store.jobs.usersOf(sandboxId);
  const job = users.find((id) => id === said("job")) ?? users[0] ?? store.sandboxes.get(sandboxId)?.job_id ?? "";
  const workflow = clip(oneLine(Buffer.from(said("workflow"), "base64url").toString()), 200);
  return { project, agent, job, run: ID.test(said("run")) ? said("run") : "", workflow };
}
