import { idOf } from "../support/ids.js";
import { parseDuration } from "./duration.js";
import type { SchedulerSpec, TriggerSpec } from "./schema.js";

export type Schedule =
  | { kind: "cron"; expression: string; timezone?: string }
  | { kind: "interval" | "timeout"; ms: number }
  | { kind: "event"; topic: string };

/** A trigger, whether it is declared in YAML or registered by a script. */
export interface Trigger {
  id: string;
  schedule: Schedule;
  /** Absent for one that a script registered. */
  declared?: TriggerSpec;
}

function scheduleOf({ cron, timezone, interval, timeout, event }: TriggerSpec): Schedule {
  if (cron) return { kind: "cron", expression: cron, timezone };
  if (event) return { kind: "event", topic: event.topic };
  return { kind: interval ? "interval" : "timeout", ms: parseDuration(interval ?? timeout ?? "") ?? 0 };
}

export function kindOf(trigger: TriggerSpec): Schedule["kind"] {
  return scheduleOf(trigger).kind;
}

export function declaredTriggers(project: string, agent: string, scheduler: SchedulerSpec): Trigger[] {
  return (scheduler.triggers ?? []).map((declared, position) => ({
    id: idOf("trigger", project, agent, declared.name ?? position),
    schedule: scheduleOf(declared),
    declared,
  }));
}

/** What people call it. */
export function nameOf(trigger: Trigger): string {
  return trigger.declared ? (trigger.declared.name ?? trigger.id.slice(0, 12)) : trigger.id;
}
