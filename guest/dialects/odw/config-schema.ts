import * as z from "zod";
import { MAX_DELAY_MS } from "../../support/time.js";

// Keys that are not listed pass, since existing files have some that never did anything.

export const THINKING_EFFORTS = ["off", "minimal", "low", "medium", "high", "xhigh"] as const;

const name = z.string().trim().min(1);
const positive = z.int().min(1);
const ms = z.number().min(0).max(MAX_DELAY_MS);
const effort = z.enum(THINKING_EFFORTS);
const model = name.nullable();
const report = z.enum(["pretty", "json", "jsonl"]);
const values = z.record(z.string(), z.json());
const some = <Shape extends z.ZodRawShape>(shape: Shape) => z.looseObject(shape).partial();

export const retry = z.union(
  [
    z.literal(false),
    z
      .strictObject({
        enabled: z.boolean(),
        maxAttempts: positive.max(101),
        delayMs: ms,
        backoff: z.enum(["exponential", "fixed"]),
        maxDelayMs: ms,
        jitter: z.boolean(),
        disableDelay: z.boolean(),
      })
      .partial(),
  ],
  "must be false, or have only maxAttempts, delayMs, backoff, maxDelayMs, jitter and disableDelay",
);

const mockResponse = some({
  text: z.string(),
  json: z.json(),
  stdout: z.string(),
  stderr: z.string(),
  exitCode: z.int(),
  delayMs: ms,
  timeout: z.boolean(),
  fail: z.boolean(),
});

const provider = some({
  command: name,
  args: z.array(z.string()),
  defaultModel: model,
  defaultThinkingEffort: effort,
  timeoutMs: positive,
  modelArg: z.union([z.literal(false), z.object({ flag: name })]),
  promptMode: z.enum(["stdin", "arg"]),
  responses: z.record(z.string(), mockResponse),
  piProvider: name,
  thinking: effort,
  systemPrompt: z.string(),
  appendSystemPrompt: z.string(),
  safeTools: z.array(name),
  fullAccessTools: z.array(name),
  defaultAgent: name,
  defaultVariant: name,
});

/** What a call, an alias, the command line and a profile can each say. */
const choices = { provider: name, model, thinkingEffort: effort, timeoutMs: positive, retry };
export const choice = z.object(choices).partial();

const profile = some({
  extends: z.union([name, z.array(name)]),
  outDir: name,
  args: values,
  context: values,
  run: z
    .strictObject({ ...choices, concurrency: positive, maxAgentCalls: positive, failFast: z.boolean(), report })
    .partial(),
});
export const profiles = z.record(z.string(), profile);

const patterns = { include: z.array(name), exclude: z.array(name) };
const library = { ...patterns, dir: name, maxDefinitions: positive };

export const config = some({
  defaultProvider: name,
  defaultModel: model,
  concurrency: positive,
  failFast: z.boolean(),
  maxAgentCalls: positive.nullable(),
  retry,
  timeoutMs: positive,
  outDir: name,
  providers: z.record(z.string(), provider.nullable()),
  providerAliases: z.record(z.string(), z.strictObject({ ...choices, extends: name }).partial()),
  providerAliasMaxDepth: positive,
  security: some({ passEnv: z.array(name), redactEnv: z.array(name) }),
  reporting: some({ mode: report, verbose: z.boolean() }),
  workflow: some({ ...patterns, discovery: some(patterns), maxDepth: positive, maxLoopRounds: positive }),
  sharedAgents: some({ ...library, strictPromptTemplateVariables: z.boolean() }),
  tools: some({ ...library, concurrency: positive }),
  profiles,
});

/** A run's `dialectOptions`: the flags that only this dialect has. */
export const flags = z
  .object({
    config: name,
    profile: name,
    profiles: name,
    outDir: name,
    strict: z.boolean(),
    /** These are only recorded. `target` is the workflow as it was named. */
    target: name,
    report,
    verbose: z.boolean(),
    noCache: z.boolean(),
    ...choices,
  })
  .partial();

export type Config = z.output<typeof config>;
export type Choice = z.output<typeof choice>;
export type Profile = z.output<typeof profile>;
export type Flags = z.output<typeof flags>;
export type MockResponse = z.output<typeof mockResponse>;
