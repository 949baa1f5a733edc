// What people are told of jobs. A rehearsal tells nobody.

import { costText } from "../../guest/journal/index.js";
import { causeOfPark } from "../../guest/meter/index.js";
import { newsOfReview } from "../../guest/reviews/index.js";
import { clip, isObject, type Json, plural, setting, shellQuote } from "../../guest/support/index.js";
import { formatUsd } from "../../guest/support/money/index.js";
import type { RunProgress } from "../../guest/workflow/index.js";
import { nameOf } from "../compose/triggers.js";
import type { Message } from "../notify/message.js";
import type { Notifier } from "../notify/notifier.js";
import type { JobRow } from "../store/jobs.js";
import type { QuestionRow } from "../store/questions.js";
import type { Store } from "../store/store.js";
import { subjectOfJob } from "../store/subjects.js";
import { shortId } from "../support/ids.js";
import type { RunningJob } from "./running-job.js";

/** This is enough of an agent's text for any format. */
const MAX_TEXT_LENGTH = 64_000;
export const LINK_PATH = "/answer";

export interface MessageServices {
  store: Store;
  notifier: Notifier;
}

type MessageDraft = Omit<Message, "project" | "title" | "cost"> & { happened: string };

const command = ({ project }: JobRow, ...words: string[]): string =>
  ["agent-compose", "-p", project, ...words].map(shellQuote).join(" ");

function messageOn(store: Store, row: JobRow, { happened, text, facts, ...rest }: MessageDraft): Message {
  const { id: jobId, project, agent } = row;
  const trigger = store.projects.known(project).triggers[agent]?.find(({ id }) => id === row.trigger_id);
  const name = trigger && nameOf(trigger);
  const [usage, subject] = [store.ledger.usageOf(jobId), subjectOfJob(row)];
  return {
    ...rest,
    cost: (usage && costText(usage)) || (row.status === "skipped" ? undefined : formatUsd(0)),
    project,
    title: `${project}/${agent}${name ? ` (${name})` : ""}${subject ? ` on #${subject.number}` : ""} ${happened}`,
    text: text && clip(text, MAX_TEXT_LENGTH),
    facts: {
      agent,
      trigger: name ?? null,
      jobId,
      costUsd: usage ? (usage.costUsd ?? null) : 0,
      runIds: store.jobs
        .runs(jobId)
        .slice(-100)
        .map((run) => run.run_id),
      ...facts,
    },
  };
}

/** One subject's success is no recovery from another's failure. */
const troubleKeyOf = (row: JobRow): string => `${row.agent} ${subjectOfJob(row)?.id ?? row.trigger_id ?? row.kind}`;

/** Call this for a job that has just been recorded as ended or skipped, with its error and result masked. */
export function tellEnding({ store, notifier }: MessageServices, row: JobRow): void {
  if (row.mock || row.kind === "run" || row.kind === "exec" || !store.projects.known(row.project).spec.notify) return;
  const [id, error, subject] = [shortId(row.id), row.error ?? "", troubleKeyOf(row)];
  const on = (told: MessageDraft): Message => messageOn(store, row, told);
  const logs = command(row, "scheduler", "logs", id);
  if (row.status === "skipped") {
    // A webhook's delivery is only skipped when it was not meant for the agent.
    if (row.event_id && store.events.get(row.event_id)?.source === "webhook") return;
    const commands = [command(row, "scheduler", "runs", row.agent)];
    notifier.trouble(
      `missed ${subject}`,
      error,
      on({ kind: "missed", happened: "was skipped", text: error, commands }),
    );
  } else if (row.status === "failed") {
    const happened = row.attempt > 1 ? `failed after ${row.attempt} attempts` : "failed";
    const commands = [logs, command(row, "scheduler", "retry", id)];
    notifier.trouble(subject, error, on({ kind: "failed", happened, text: error, commands }));
  } else if (row.status === "succeeded") {
    notifier.recovered(row.project, subject, (failures) =>
      on({ kind: "recovered", happened: `recovered, after ${plural(failures, "failure")}`, facts: { failures } }),
    );
    const told = resultOf(row);
    if (told) notifier.tell(on({ kind: "result", ...told, commands: [logs] }));
  }
}

/** Returns what a person would call the result: a workflow's own, or an agent's reply. Of a review, only what is new is told. */
function resultOf({ result }: JobRow): Pick<MessageDraft, "happened" | "text"> | undefined {
  const whole: Json = JSON.parse(result ?? "null");
  const value = isObject(whole) && whole.runId ? (whole.result ?? whole.text) : whole;
  const news = newsOfReview(value);
  if (news)
    return news.length > 0
      ? { happened: `has ${plural(news.length, "new finding")}`, text: news.join("\n") }
      : undefined;
  return {
    happened: "succeeded",
    text: value == null ? undefined : typeof value === "string" ? value : JSON.stringify(value, null, 2),
  };
}

/** Tells of something that a job has made, such as a pull request. `happened` follows the agent's name. It is told once for each `key`. */
export function tellResult(
  job: RunningJob,
  key: string,
  told: { happened: string; text?: string; link?: string },
): void {
  const { row, store, services, secrets } = job;
  if (row.mock) return;
  const message = messageOn(store, row, { kind: "result", ...secrets.maskValue(told) });
  services.notifier.tell(message, `result ${row.project} ${row.agent} ${key}`);
}

export function tellWaiting(job: RunningJob, question: QuestionRow, runId: string, call: number): void {
  const { row, store, services } = job;
  if (row.mock) return;
  const choices = job.secrets.maskValue<string[]>(JSON.parse(question.choices));
  const { public_url } = store.projects.known(row.project).spec;
  const base = setting("HTTP_LISTEN") && public_url && new URL(public_url).href.replace(/\/+$/, "");
  services.notifier.tell(
    messageOn(store, row, {
      kind: "waiting",
      happened: "is waiting for an answer",
      text: `${question.text}\n[${choices.join(" / ")}]`,
      commands: [
        ...(question.detail || question.text.includes("\n") ? [`agent-compose workflow questions ${runId}`] : []),
        `agent-compose workflow approve ${runId} a${call} --answer ${shellQuote(choices[0] ?? "")}`,
      ],
      answerAt: base ? { base: base + LINK_PATH, id: question.id, link: question.link } : undefined,
      facts: { runId, call, choices },
    }),
  );
}

export function tellParked(job: RunningJob, runId: string, park: RunProgress["parked"][number]): void {
  const { row, store, services, secrets } = job;
  const { provider, until, reason } = park;
  if (row.mock) return;
  const time = until === undefined ? null : new Date(until).toISOString();
  const message = messageOn(store, row, {
    kind: "parked",
    happened: "is parked",
    text: `${secrets.mask(reason)}\n${time ? `It tries again at ${time}, and` : "It"} loses nothing meanwhile.`,
    commands: ["status", "resume"].map((verb) => `agent-compose workflow ${verb} ${runId}`),
    facts: { runId, until: time },
  });
  services.notifier.trouble(`parked ${row.agent}`, `${provider} ${causeOfPark(park)}`, message);
}
