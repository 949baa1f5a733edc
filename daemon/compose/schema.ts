import * as z from "zod";
import { isObject } from "../../guest/support/index.js";
import { failureAllowance } from "../../guest/workflow/index.js";
import { credentials, network, providerName, providers, redactEnv } from "./access.js";
import { budget, prices } from "./budget.js";
import { parseCron, zoneNamed } from "./cron.js";
import { agentEquipment, projectEquipment } from "./equipment.js";
import { executor } from "./executor.js";
import {
  checked,
  duration,
  durationOrNever,
  env,
  exactlyOne,
  filled,
  flag,
  image,
  json,
  jsonObject,
  list,
  mapOf,
  NAME,
  NAME_RULE,
  notBoth,
  number,
  type Rule,
  section,
  size,
  text,
  word,
} from "./fields.js";
import { forgeTriggers, watchesRepository } from "./forge-triggers.js";
import { notifyKeys } from "./notify.js";
import { policy } from "./policies.js";
import { optionKeys } from "./run-options.js";
import { services } from "./services.js";
import { topic, topicPattern, webhook } from "./topics.js";

export const PROJECT_NAME = /^[a-z0-9][a-z0-9_-]{0,127}$/;
// It is handed to provider programs as one argument, and Linux allows those 128 KB.
const MAX_SYSTEM_PROMPT_BYTES = 100_000;

const build = section(
  {
    context: filled.default("."),
    dockerfile: filled.default("Dockerfile"),
    tags: list(image).optional(),
    target: filled.optional(),
    args: mapOf(/^\S+$/, "a name with no spaces", text).optional(),
    platforms: list(filled).max(1, "can name one platform at most").optional(),
    no_cache: flag.optional(),
    pull: flag.optional(),
  },
  { short: "context" },
);

const driver = section(
  {
    docker: section({ host: text.optional() }).optional().meta({ keepsNull: true }),
    local: section({}).optional().meta({ keepsNull: true }),
  },
  { unsupported: ["boxlite", "microsandbox", "firecracker", "k8s"], rules: [exactlyOne("docker", "local")] },
);

const resources = section({
  cpus: number(0.01, 4096, false).optional(),
  memory: text.regex(/^\d+(\.\d+)? ?[kmg]i?b?$/i, "must be a size such as 512m or 4g").optional(),
});

export const workflow = section(
  {
    file: filled,
    args: json.optional(),
    ...optionKeys,
  },
  { short: "file" },
);

const sandboxPolicy = word("new", "sticky");
const catchUp = word("once", "all", "none");

const trigger = section(
  {
    name: filled.optional(),
    cron: checked(parseCron).optional(),
    interval: duration.optional(),
    timeout: duration.optional(),
    event: section({ topic: topicPattern }, { short: "topic" }).optional(),
    ...forgeTriggers,
    when: mapOf(
      /^\S+$/,
      "a path in the event's body, such as label.name",
      z.union([text, list(text)], "must be a value, or a list of values"),
    ).optional(),
    checkout: text.regex(/^\S+$/, "must be a path in the event's body, such as pull_request.head.sha").optional(),
    include_event: flag.optional(),
    timezone: checked(zoneNamed).optional(),
    prompt: filled.optional(),
    workflow: workflow.optional(),
    sandbox_policy: sandboxPolicy.optional(),
    catch_up: catchUp.optional(),
  },
  {
    mayBeBlank: ["name", "prompt", "timezone", "sandbox_policy"],
    rules: [
      exactlyOne("cron", "interval", "timeout", "event", "issues", "pull_requests"),
      notBoth("prompt", "workflow"),
      ...["when", "checkout", "include_event"].map(
        (at): Rule => ({
          holds: (value) => value[at] === undefined || value.event !== undefined,
          message: "goes only with event",
          at,
        }),
      ),
      {
        holds: ({ cron, timezone }) => cron !== undefined || timezone === undefined,
        message: "goes only with cron",
        at: "timezone",
      },
    ],
  },
);

const triggers = list(trigger).superRefine(
  (all, context) => {
    const seen = new Set<unknown>();
    all.forEach((one, index) => {
      if (one?.name && seen.has(one.name))
        context.addIssue({ code: "custom", path: [index, "name"], message: "another trigger has this name" });
      seen.add(one?.name);
    });
  },
  { when: ({ value }) => Array.isArray(value) },
);

const scheduler = section(
  {
    enabled: flag.default(true),
    sandbox_policy: sandboxPolicy.default("new"),
    concurrency_policy: word("skip", "parallel", "queue", "replace").default("skip"),
    catch_up: catchUp.optional(),
    timeout: duration.optional(),
    run_timeout: duration.optional(),
    model: text.optional(),
    retry: section({ max: number(0, 100), delay: duration.default("30s") }, { short: "max" }).optional(),
    allow_failures: failureAllowance.optional(),
    on_failure: section({ topic }, { short: "topic" }).optional(),
    display_name: text.optional(),
    description: text.optional(),
    workflow: workflow.optional(),
    triggers: triggers.optional(),
    script: filled.optional(),
  },
  {
    mayBeBlank: ["script", "run_timeout", "sandbox_policy", "concurrency_policy"],
    rules: [notBoth("script", "triggers"), notBoth("script", "workflow"), notBoth("timeout", "run_timeout")],
  },
);

const retention = section({
  max_age: durationOrNever.optional(),
  max_jobs: number(1, 10_000_000).optional(),
  max_bytes: size.optional(),
});

const agent = section(
  {
    enabled: flag.default(true),
    display_name: text.optional(),
    description: text.optional(),
    provider: providerName.optional(),
    model: text.optional(),
    credentials: credentials.optional(),
    network: network.optional(),
    link_local: flag.optional(),
    budget: budget.optional(),
    system_prompt: text
      .refine((value) => Buffer.byteLength(JSON.stringify(value)) <= MAX_SYSTEM_PROMPT_BYTES, "is longer than 100 KB")
      .optional(),
    image: image.optional(),
    build: build.optional(),
    driver: driver.default({ docker: {} }),
    resources: resources.optional(),
    services: services.optional(),
    env: env.optional(),
    input_schema: jsonObject.optional(),
    output_schema: jsonObject.optional(),
    ...agentEquipment,
    sandbox: policy.optional(),
    /** `resolvePolicies` has made this into `sandbox` and `network`. It stands here for editors. */
    policy: policy.optional(),
    scheduler: scheduler.optional(),
  },
  {
    unsupported: ["jupyter", "capset_ids"],
    switchable: ["jupyter", "capset_ids"],
    mayBeBlank: ["provider", "image"],
    rules: [
      watchesRepository,
      {
        holds: ({ workspace, publish }) =>
          !(isObject(workspace) && workspace.repositories && isObject(publish) && publish.url),
        message: "cannot have a url, since the workspace has repositories",
        at: "publish",
      },
    ],
  },
);

export const composeSchema = section(
  {
    name: text.regex(PROJECT_NAME, "must be lower-case letters, digits, - and _, starting with a letter or digit"),
    providers: providers.optional(),
    budget: budget.optional(),
    prices: prices.optional(),
    redact_env: redactEnv.optional(),
    env_file: json.optional().transform(() => undefined),
    variables: env.optional(),
    ...projectEquipment,
    policies: mapOf(NAME, NAME_RULE, policy).optional(),
    webhooks: mapOf(NAME, NAME_RULE, webhook).optional(),
    retention: retention.optional(),
    ...notifyKeys,
    executor: executor.optional(),
    agents: mapOf(NAME, NAME_RULE, agent).default({}),
  },
  { unsupported: ["octobus_servers"], switchable: ["octobus_servers"] },
);

/** A compose file with its defaults filled in, and what it refers to read. */
export const projectSchema = z.object({
  /** The compose file's absolute path. */
  file: z.string(),
  spec: composeSchema,
  /** The text of its workflow files, by their path from the compose file. */
  files: z.record(z.string(), z.string()),
  /** The dotenv files that it was read with. They hold keys, and are never copied into a workspace. */
  envFiles: z.array(z.string()).default([]),
});

export type Project = z.output<typeof projectSchema>;
export type ComposeSpec = Project["spec"];
export type AgentSpec = z.output<typeof agent>;
export type SchedulerSpec = z.output<typeof scheduler>;
export type TriggerSpec = z.output<typeof trigger>;
export type WorkflowEntry = z.output<typeof workflow>;
export type BuildSpec = z.output<typeof build>;
export type EnvSpec = z.output<typeof env>;
export type SandboxPolicy = z.output<typeof sandboxPolicy>;
