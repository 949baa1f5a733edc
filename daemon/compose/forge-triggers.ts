// The triggers that watch a forge: `issues` and `pull_requests`.

import { isObject, parseDuration } from "../../guest/support/index.js";
import { duration, filled, flag, number, type Rule, section } from "./fields.js";

const MIN_POLL_MS = 1000;

const common = {
  poll: duration
    .refine((text) => (parseDuration(text) ?? Infinity) >= MIN_POLL_MS, "must be at least 1s")
    .default("1m"),
  mention: filled.optional(),
  max_repairs: number(0, 100).default(3),
};

export const forgeTriggers = {
  issues: section({ label: filled, max_open: number(1, 10_000).default(5), ...common }, { short: "label" }).optional(),
  pull_requests: section(
    { own: flag.optional(), label: filled.optional(), drafts: flag.optional(), ...common },
    {
      rules: [
        { holds: ({ own, drafts }) => !own || drafts === undefined, message: "does not go with own", at: "drafts" },
      ],
    },
  )
    .optional()
    .meta({ keepsNull: true }),
};

export const isForgeTrigger = (trigger: unknown): boolean =>
  isObject(trigger) && (trigger.issues !== undefined || trigger.pull_requests !== undefined);

/** This is a rule for an agent. */
export const watchesRepository: Rule = {
  holds: ({ scheduler, workspace }) =>
    !(isObject(scheduler) && Array.isArray(scheduler.triggers) && scheduler.triggers.some(isForgeTrigger)) ||
    (isObject(workspace) && workspace.provider === "git"),
  message: "must have provider: git, since an issues or a pull_requests trigger watches its repository",
  at: "workspace",
};
