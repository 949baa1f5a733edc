// A trigger's history, waiting events and sticky sandbox hang on its id, so that must outlast an edit of the file.

import { canonicalJson } from "../../guest/support/index.js";
import { idOf } from "../support/ids.js";
import { givenNameOf, type Trigger } from "./triggers.js";

/** A trigger, with what it is compared by. A scheduler can have thousands, and each is compared with all. */
interface Known {
  trigger: Trigger;
  name?: string;
  when: string;
  what?: string;
}

function known(trigger: Trigger): Known {
  const { schedule, declared, callback } = trigger;
  const what = declared ? canonicalJson([declared.prompt, declared.workflow]) : callback;
  return { trigger, name: givenNameOf(trigger), when: canonicalJson(schedule), what };
}
const isSame = (a: Known, b: Known): boolean => a.when === b.when && a.what === b.what;
const bothNamed = (a: Known, b: Known): boolean => a.name !== undefined && b.name !== undefined;
const kindOf = ({ trigger }: Known): string => trigger.schedule.kind;

/** The signs that two triggers are one, the surest first. A `guess` holds only where just one pair shows it. */
const SIGNS: { holds(now: Known, before: Known): boolean; guess?: boolean }[] = [
  { holds: (a, b) => isSame(a, b) && a.name === b.name },
  // A new name is how a timeout that is spent is armed again.
  { holds: (a, b) => isSame(a, b) && !(kindOf(a) === "timeout" && bothNamed(a, b)) },
  {
    holds: (a, b) =>
      bothNamed(a, b)
        ? a.name === b.name
        : !a.trigger.declared && a.trigger.id === (b.trigger.registeredAs ?? b.trigger.id),
  },
  { holds: (a, b) => !bothNamed(a, b) && a.when === b.when, guess: true },
  { holds: (a, b) => !bothNamed(a, b) && kindOf(a) === kindOf(b) && a.what === b.what, guess: true },
];

/** Gives each of a scheduler's triggers the id that it had `before`, however it was named, moved or edited since. */
export function withEarlierIds(triggers: Trigger[], before: Trigger[] = []): Trigger[] {
  const ids = new Map<Trigger, string>();
  const [open, free] = [new Set(triggers.map(known)), new Set(before.map(known))];
  for (const { holds, guess } of SIGNS) {
    for (const now of open) {
      const [earlier, another] = [...free].filter((one) => holds(now, one));
      if (!earlier || (guess && (another || [...open].some((one) => one !== now && holds(one, earlier))))) continue;
      ids.set(now.trigger, earlier.trigger.id);
      open.delete(now);
      free.delete(earlier);
    }
  }
  // A new trigger must not take the id, and with it the waiting events, of one that it is not.
  const taken = new Set(before.map(({ id }) => id));
  return triggers.map((trigger) => {
    let id = ids.get(trigger) ?? trigger.id;
    while (!ids.has(trigger) && taken.has(id)) id = idOf("trigger", id);
    taken.add(id);
    return id === trigger.id || trigger.declared ? { ...trigger, id } : { ...trigger, id, registeredAs: trigger.id };
  });
}
