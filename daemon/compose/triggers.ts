import { canonicalJson, parseDuration } from "../../guest/support/index.js";
import { idOf, shortId } from "../support/ids.js";
import type { SchedulerSpec, TriggerSpec } from "./schema.js";

export type Schedule =
  | { kind: "cron"; expression: string; timezone?: string }
  | { kind: "interval" | "timeout"; ms: number }
  | { kind: "event"; topic: string }
  | { kind: "issues" | "pull_requests"; pollMs: number; label?: string; own?: boolean };

/** A trigger, whether it is declared in YAML or registered by a script. */
export interface Trigger {
  id: string;
  schedule: Schedule;
  /** Absent for one that a script registered. */
  declared?: TriggerSpec;
  /** Of one that a script registered: the id that the script knows it by, where `id` is an earlier revision's. */
  registeredAs?: string;
  /** Of one that a script registered: a hash of its callback's text. */
  callback?: string;
}

function scheduleOf({ cron, timezone, interval, timeout, event, issues, pull_requests }: TriggerSpec): Schedule {
  const watched = issues ?? pull_requests;
  if (watched) {
    const kind = issues ? "issues" : "pull_requests";
    return { kind, pollMs: parseDuration(watched.poll) ?? 0, label: watched.label, own: pull_requests?.own };
  }
  if (cron) return { kind: "cron", expression: cron, timezone };
  if (event) return { kind: "event", topic: event.topic };
  return { kind: interval ? "interval" : "timeout", ms: parseDuration(interval ?? timeout ?? "") ?? 0 };
}

export function kindOf(trigger: TriggerSpec): Schedule["kind"] {
  return scheduleOf(trigger).kind;
}

export function declaredTriggers(project: string, agent: string, scheduler: SchedulerSpec): Trigger[] {
  return (scheduler.triggers ?? []).map((declared) => ({
    id: idOf("trigger", project, agent, declared.name ?? canonicalJson(declared)),
    schedule: scheduleOf(declared),
    declared,
  }));
}

/** What people call it. */
export function nameOf(trigger: Trigger): string {
  return givenNameOf(trigger) ?? shortId(trigger.id);
}

/** The name that its author gave it, if they did. */
export function givenNameOf({ declared, registeredAs, id }: Trigger): string | undefined {
  const registered = registeredAs ?? id;
  return declared ? declared.name : /^auto-[0-9a-f]{12}$/.test(registered) ? undefined : registered;
}
