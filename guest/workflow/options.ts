// A run's options. The flags, the compose file, the SDK, MCP and the daemon's API all derive from this table.

import * as z from "zod";
import { temporalOptions } from "../executors/temporal/settings.js";
import type { RunHeader } from "../journal/events.js";
import { PERMISSIONS } from "../journal/events.js";
import { MAX_USD, priceSchema } from "../meter/index.js";
import { DEFAULT_PROVIDER } from "../providers/registry.js";
import { EFFORTS, providerSettings } from "../providers/settings.js";
import { checkOptions } from "../support/check-options.js";
import { memoryAtHand } from "../support/index.js";
import type { JsonObject } from "../support/json.js";
import { isObject } from "../support/json.js";
import { MB } from "../support/text.js";
import { MAX_DELAY_MS, MINUTE } from "../support/time.js";
import { answerList } from "./answers.js";

/** The front ends that choose which options they offer. The SDK and the API take them all. */
export type FrontEnd = "flags" | "compose" | "mcp";

export interface About {
  help: string;
  /** By default, every front end offers the option. */
  in?: FrontEnd[];
  /** The flag is given in commander's syntax, where it does not follow from the name. */
  flag?: string;
  /** What one unit of the flag's number is worth. */
  unit?: number;
  /** Its heading in `--help`. */
  group?: string;
  /** The default of a number. */
  usual?: number;
}

export const MAX_CONCURRENCY = 256;
export const MAX_AGENT_CALLS = 100_000;
export const DEFAULT_SLICE_MS = 5000;
/** The default where workers run the calls, since the memory of this machine then does not matter. */
const REMOTE_CONCURRENCY = 64;

/** Agents wait on a model, so memory bounds them and cores do not. Past 16, the model's rate limit does. */
export function concurrencyFor(memoryBytes: number): number {
  const [engineBytes, agentBytes] = [256 * MB, 384 * MB];
  return Math.min(Math.max(Math.floor((memoryBytes - engineBytes) / agentBytes), 1), 16);
}

const abouts = z.registry<About>();

function option<Schema extends z.ZodType>(schema: Schema, about: About): z.ZodOptional<Schema> {
  const optional = schema.optional();
  abouts.add(optional, about);
  return optional;
}

function limit(least: number, most: number, about: About): z.ZodOptional<z.ZodNumber> {
  const schema = z.number(`must be a number from ${least} to ${most}`).min(least).max(most);
  return option(schema, { in: ["flags", "compose"], group: "Limits:", ...about });
}

const everywhere: Partial<About> = { in: ["flags", "compose", "mcp"] };
const ofModels: Partial<About> = { group: "Models and secrets:" };
const names = z.record(z.string(), z.string());

const agentProfile = z
  .strictObject({
    description: z.string(),
    provider: z.string(),
    model: z.string(),
    systemPrompt: z.string(),
    /** A JSON Schema for its replies. */
    schema: z.custom<JsonObject>(isObject, "must be an object"),
    permissions: z.enum(PERMISSIONS),
  })
  .partial();
/** An agent that a WorkflowSpec may name. What it leaves out is the run's own. */
export type AgentProfile = z.output<typeof agentProfile>;

export const failureAllowance = z.custom<number | string>(
  (value) => ["number", "string"].includes(typeof value) && /^(\d{1,9}|(100|\d{1,2}(\.\d+)?) ?%)$/.test(String(value)),
  "must be a whole number, or a share such as 10%",
);

const limits = {
  concurrency: limit(1, MAX_CONCURRENCY, {
    ...everywhere,
    help: "calls at once",
    usual: concurrencyFor(memoryAtHand()),
  }),
  maxAgentCalls: limit(1, MAX_AGENT_CALLS, { help: "agent calls that are really made", usual: 2000 }),
  tokenBudget: limit(0, Number.MAX_SAFE_INTEGER, {
    ...everywhere,
    help: "tokens, with those of the runs that it resumes",
    usual: Infinity,
  }),
  callTimeoutMs: limit(0, MAX_DELAY_MS, { help: "time for one attempt at a call; 0 is none", usual: 0 }),
  idleTimeoutMs: limit(0, MAX_DELAY_MS, { help: "time that a call may print nothing; 0 is none", usual: 30 * MINUTE }),
  maxValueBytes: limit(1024, 64 * MB, {
    help: "size of a prompt or a result",
    flag: "--max-value-mb <n>",
    unit: MB,
    usual: 16 * MB,
  }),
  scriptMemoryBytes: limit(16 * MB, 2048 * MB, {
    help: "the script's memory",
    flag: "--script-memory-mb <n>",
    unit: MB,
    usual: 512 * MB,
  }),
  scriptSliceMs: limit(10, MAX_DELAY_MS, {
    help: "time that the script may compute without waiting",
    usual: DEFAULT_SLICE_MS,
  }),
  backoffMs: limit(1, 10 * MINUTE, { help: "the first wait after a rate limit", usual: 2000 }),
  parkMs: limit(1, MAX_DELAY_MS, { help: "the longest that a parked run sleeps between tries", usual: 15 * MINUTE }),
};

export const runOptions = z.strictObject({
  provider: option(z.string(), {
    help: `for calls that name none (default: ${DEFAULT_PROVIDER})`,
    flag: "-p, --provider <name>",
  }),
  permissions: option(z.enum(PERMISSIONS), {
    help: "for calls that name none (default: read-only on the host)",
    flag: "--permissions <level>",
  }),
  executor: option(z.enum(["local", "temporal"]), { help: "where agent calls run", in: ["flags"] }),
  mock: option(z.boolean(), { help: "send every agent call to the mock provider", in: ["flags"] }),
  answers: option(answerList, { help: "scripted replies, which make the run a rehearsal", in: [] }),
  allowShell: option(z.boolean(), { help: "let shell() run commands on this machine", in: ["flags"] }),
  setup: option(z.string(), {
    help: "a bash command that readies each worktree, such as 'npm ci'",
    flag: "--setup <command>",
    in: ["flags"],
  }),
  allowPublish: option(z.boolean(), {
    help: "let publish(), comment() and review() write to this repository's remote",
    in: ["flags"],
  }),
  cache: option(z.boolean(), { help: "false takes no answer from an earlier run's cache", in: [] }),
  failAtCap: option(z.boolean(), { help: "fail at a cap on money, and do not wait for a higher one", in: ["flags"] }),
  failFast: option(z.boolean(), { help: "end the run at the first failed call" }),
  allowFailures: option(failureAllowance, {
    help: "failures that may become null while the run still passes: a number, or a share of its calls such as 10%",
    flag: "--allow-failures <n>",
    in: ["flags", "compose"],
  }),
  dialect: option(z.string(), {
    help: "the file's format, where it cannot be told: native, claude, odw, cwf or spec",
    in: ["flags", "compose"],
  }),

  model: option(z.string(), { help: "for calls of the run's provider that name none", in: ["compose"] }),
  effort: option(z.enum(EFFORTS), { help: "for calls that name none", in: ["compose"] }),
  forceModel: option(z.string(), {
    ...ofModels,
    help: "for every call, whatever the workflow says (in an ODW file, a default); with --provider, for that one's calls",
    flag: "-m, --model <name>",
    in: ["flags", "mcp"],
  }),
  forceEffort: option(z.enum(EFFORTS), {
    ...ofModels,
    help: "for every call, whatever the workflow says",
    flag: "--reasoning <effort>",
    in: ["flags", "mcp"],
  }),
  /** An agent is a call's key or label. It beats `forceModel`. */
  modelMap: option(names, {
    ...ofModels,
    help: "models by phase, agent or phase:agent",
    flag: "--model-map <key=model>",
  }),
  modelAliases: option(names, {
    ...ofModels,
    help: "use this model wherever that name is",
    flag: "--model-alias <name=model>",
    in: ["flags", "compose"],
  }),
  promptSuffix: option(z.string(), {
    ...ofModels,
    help: "added to every agent's prompt",
    flag: "--prompt-suffix <text>",
  }),
  redactEnv: option(z.array(z.string()), {
    ...ofModels,
    help: "mask these variables' values, as in '*_TOKEN'",
    flag: "--redact-env <pattern>",
    in: ["flags"],
  }),
  allowEnv: option(z.array(z.string()), {
    ...ofModels,
    help: "let agents, commands and tools on this machine have these forge tokens or model keys",
    flag: "--allow-env <pattern>",
    in: ["flags"],
  }),
  passEnv: option(z.array(z.string()), {
    ...ofModels,
    help: "give provider programs only these variables",
    flag: "--pass-env <pattern>",
    in: ["flags", "compose"],
  }),

  ...limits,
  maxCost: option(z.number(`must be US dollars from 0 to ${MAX_USD}`).min(0).max(MAX_USD), {
    help: "US dollars, with those of the runs that it resumes; the run parks there",
    flag: "--max-cost <usd>",
    group: "Limits:",
    in: ["flags", "mcp"],
  }),
  prices: option(z.record(z.string(), priceSchema), { help: "by model, as in a compose file", in: [] }),
  providers: option(z.record(z.string(), providerSettings), {
    help: "aliases and programs, as in a compose file",
    in: [],
  }),
  agentProfiles: option(z.record(z.string(), agentProfile), {
    help: "those that a WorkflowSpec may use. In a sandbox the default is the project's agents",
    in: [],
  }),
  temporal: option(temporalOptions, { help: "how to reach the workers", in: [] }),
  dialectOptions: option(z.custom<JsonObject>(isObject, "must be an object"), {
    help: "settings that only the file's dialect reads",
    in: [],
  }),
  storageScope: option(z.enum(["codex-home", "project"]), { help: "where a review's reports go", in: ["mcp"] }),
  storeRoot: option(z.string(), { help: "a folder for them, which beats the scope", in: ["mcp"] }),
  projectDir: option(z.string(), {
    help: "searched before the workspace for child workflows, tools and roles",
    in: [],
  }),
  isScratch: option(z.boolean(), {
    help: "the workspace is made for this rehearsal, which may replace its files",
    in: [],
  }),
  /** It is the word of whoever starts the run, so no resume takes it over. */
  refuseWrites: option(z.boolean(), { help: "end the run before any call that could write", in: [] }),
});

/** What the caller chose for a run. A resume takes them over, except where it is told otherwise. */
export type RunOptions = z.output<typeof runOptions>;
export type ResolvedOptions = RunOptions &
  Required<Pick<RunOptions, keyof typeof limits | "permissions" | "allowShell">>;

export interface OptionInfo extends About {
  name: keyof RunOptions;
  schema: z.ZodType;
}

const OPTIONS = Object.entries(runOptions.shape).map(
  ([name, optional]): OptionInfo => ({
    ...(abouts.get(optional) as About),
    name: name as keyof RunOptions,
    schema: optional.unwrap(),
  }),
);

export function optionsIn(frontEnd: FrontEnd): OptionInfo[] {
  return OPTIONS.filter((one) => one.in?.includes(frontEnd) ?? true);
}

/** Checks a caller's options and fills in the defaults. Those of a sandbox are less strict than those given here. */
export function resolveOptions(given: RunOptions, defaults: RunOptions = {}): ResolvedOptions {
  const usuals = Object.fromEntries(OPTIONS.flatMap(({ name, usual }) => (usual === undefined ? [] : [[name, usual]])));
  return {
    ...(usuals as Record<keyof typeof limits, number>),
    ...(given.executor === "temporal" && { concurrency: REMOTE_CONCURRENCY }),
    permissions: "read-only",
    allowShell: false,
    ...defaults,
    ...checkOptions(runOptions, given),
  };
}

/** Returns a stored run's options. A journal is only as good as whoever wrote it, so one that does not fit is left out. */
export function optionsOf({ options }: Pick<RunHeader, "options">): RunOptions {
  return Object.fromEntries(
    OPTIONS.flatMap(({ name, schema }) => (schema.safeParse(options[name]).success ? [[name, options[name]]] : [])),
  );
}
