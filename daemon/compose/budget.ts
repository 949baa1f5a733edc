// The keys about money: `budget` and `prices`.
import * as z from "zod";
import { MAX_USD } from "../../guest/meter/index.js";
import { formatUsd } from "../../guest/support/money/index.js";
import { wordOrMap } from "./access.js";
import { mapOf, section } from "./fields.js";
import { isForgeTrigger } from "./forge-triggers.js";
import { declaredNameOf } from "./repository-names.js";

const DEFAULT_PER_DAY = 100;
const DEFAULT_PER_SUBJECT = 20;

const AMOUNT_RULE = `must be US dollars from 0 to ${MAX_USD}, such as 5 or 0.50`;

const amount = (rule: string) =>
  z.preprocess(
    (value) => (typeof value === "string" && /\d/.test(value) ? Number(value.trim().replace(/^\$/, "")) : value),
    z
      .number({ error: ({ input }) => (input === undefined ? "is required" : rule) })
      .min(0, rule)
      .max(MAX_USD, rule),
  );

const cap = z.unknown().transform((value, context): number | "none" => {
  if (String(value).trim().toLowerCase() === "none") return "none";
  const { data, error } = amount(`${AMOUNT_RULE}, or none`).safeParse(value);
  for (const issue of error?.issues ?? []) context.addIssue({ ...issue });
  return data as number;
});

export const budget = wordOrMap(
  z.preprocess(
    (value) => String(value).trim().toLowerCase(),
    z.literal("none", "must be none, or a map such as { per_run: 5, per_day: 50 }"),
  ),
  section({ per_run: cap.optional(), per_day: cap.optional(), per_subject: cap.optional() }),
);

export const prices = mapOf(
  /^\S{1,200}$/,
  "the name of a model",
  section({
    input: amount(AMOUNT_RULE),
    cached_input: amount(AMOUNT_RULE).optional(),
    cache_write: amount(AMOUNT_RULE).optional(),
    output: amount(AMOUNT_RULE),
  }),
);

type Budget = z.output<typeof budget> | undefined;

interface Budgeted {
  budget?: Budget;
  agents: Record<string, { budget?: Budget; scheduler?: { triggers?: object[] } }>;
}

/** An agent's repositories share its caps. */
const declaredAgentsOf = ({ agents }: Budgeted): [string, Budgeted["agents"][string]][] => [
  ...new Map(Object.entries(agents).map(([name, one]) => [declaredNameOf(name), one])),
];

/** Nothing where it is not stated. */
function stated(given: Budget, key: "per_run" | "per_day" | "per_subject"): number | undefined {
  const value = given === "none" ? given : given?.[key];
  return value === "none" ? Infinity : value;
}

/** An agent's own beats its project's. */
export function runCapOf(spec: Budgeted, agent: string): number {
  return stated(spec.agents[agent]?.budget, "per_run") ?? stated(spec.budget, "per_run") ?? Infinity;
}

export function subjectCapOf(spec: Budgeted, agent: string): number {
  return stated(spec.agents[agent]?.budget, "per_subject") ?? stated(spec.budget, "per_subject") ?? DEFAULT_PER_SUBJECT;
}

export interface DayCap {
  usd: number;
  /** Set for an agent's own cap. */
  agent?: string;
  /** The agents whose spending it neither counts nor limits. */
  except: string[];
  isDefault?: boolean;
}

/** The default is for the agents that state no cap of their own, so that it overrules none that is written down. */
export function dayCapsOf(spec: Budgeted): DayCap[] {
  const own = declaredAgentsOf(spec).flatMap(([agent, one]): DayCap[] => {
    const usd = stated(one.budget, "per_day");
    return usd === undefined ? [] : [{ usd, agent, except: [] }];
  });
  const usd = stated(spec.budget, "per_day");
  const except = own.flatMap(({ agent }) => agent ?? []);
  const coversNone = except.length > 0 && except.length === declaredAgentsOf(spec).length;
  const usual = coversNone ? [] : [{ usd: DEFAULT_PER_DAY, except, isDefault: true }];
  return [...(usd === undefined ? usual : [{ usd, except: [] }]), ...own].filter((one) => one.usd < Infinity);
}

export function covers(dayCap: DayCap, deployed: string): boolean {
  const agent = declaredNameOf(deployed);
  return (dayCap.agent ?? agent) === agent && !dayCap.except.includes(agent);
}

/** What `up` says of a project's caps. */
export function budgetText(spec: Budgeted): string {
  const daily = dayCapsOf(spec).map(
    ({ usd, agent, isDefault }) =>
      `${formatUsd(usd)} a day${agent ? ` for ${agent}` : ""}${isDefault ? " (the default, per_day: 100; budget: none lifts it)" : ""}`,
  );
  const declared = { ...spec, agents: Object.fromEntries(declaredAgentsOf(spec)) };
  const perRun = Object.keys(declared.agents).flatMap((agent) => {
    const usd = runCapOf(declared, agent);
    return usd < Infinity ? `${formatUsd(usd)} a run for ${agent}` : [];
  });
  const perSubject = Object.entries(declared.agents).flatMap(([agent, { scheduler }]) => {
    const usd = scheduler?.triggers?.some(isForgeTrigger) ? subjectCapOf(declared, agent) : Infinity;
    return usd < Infinity ? `${formatUsd(usd)} a subject for ${agent}` : [];
  });
  return `Budget: ${[...daily, ...perRun, ...perSubject].join(", ") || "none"}`;
}
