import * as z from "zod";
import { taskSchema } from "../jobs/kinds/task.js";
import { upRequest } from "../projects/up.js";

const texts = z.record(z.string(), z.string());

export const progressQuery = z.object({ outputAfter: z.coerce.number().optional() });

export const invokeRequest = z.object({
  /** JSON text. */
  payload: z.string().optional(),
  mock: z.boolean().optional(),
  /** Fired in place of the scheduler's main() or workflow. */
  trigger: z.string().optional(),
  /** The number of the issue or pull request for which that trigger is fired. */
  subject: z.int().min(1).optional(),
  /** Only these of the agent's repositories. */
  repositories: z.array(z.string()).optional(),
});

export const shutdownRequest = z.object({ keepJobs: z.boolean().optional() });

export const stopRequest = z.object({ reason: z.string().max(1000) });

/** The newest `limit` that are older than `before`, which is an earlier reply's `next_before`. */
const pageQuery = z.object({
  limit: z.coerce.number().int().min(0).max(1000).optional(),
  before: z.string().min(1).optional(),
});

/** With `fresh`, the forges are asked first. */
export const pullQuery = pageQuery.extend({
  before: z.string().regex(/^\d+$/).optional(),
  fresh: z.string().optional(),
});

export const sandboxQuery = pageQuery.extend({ status: z.string().optional() });

export const jobQuery = pageQuery.extend({
  scheduler: z.string().optional(),
  trigger: z.string().optional(),
  run: z.string().optional(),
  status: z.string().optional(),
});
export type JobQuery = z.output<typeof jobQuery>;

export const agentJobRequest = z.object({
  task: taskSchema,
  /** One to work in again, instead of a new one. */
  sandbox: z.string().optional(),
  after: z.enum(["stop", "keep", "remove"]).default("stop"),
  mock: z.boolean().optional(),
});
export type AgentJobRequest = z.input<typeof agentJobRequest>;

export const execRequest = z.object({ task: taskSchema, mock: z.boolean().optional() });

/** No data ends the command's input. */
export const inputRequest = z.object({ base64: z.base64() });

export const sandboxRequest = z.object({
  action: z.enum(["stop", "resume", "remove"]),
  /** Removes one that is running. */
  force: z.boolean().optional(),
  graceMs: z.number().min(0).max(300_000).optional(),
});
export type SandboxRequest = z.output<typeof sandboxRequest>;

export const pruneRequest = z.object({
  agent: z.string().optional(),
  trigger: z.string().optional(),
  driver: z.string().optional(),
  statuses: z.array(z.string()).optional(),
  olderThanMs: z.number().default(0),
  includeOrphans: z.boolean().optional(),
  /** Sticky workspaces too, or jobs with changes that were neither published nor fetched. */
  includePrecious: z.boolean().optional(),
  force: z.boolean().optional(),
});

export const transcriptQuery = pageQuery.extend({
  /** An agent, a job or a sandbox. */
  any: z.string().optional(),
  agent: z.string().optional(),
  run: z.string().optional(),
  sandbox: z.string().optional(),
});

export const inspectQuery = z.object({
  kind: z.enum(["any", "agent", "run", "sandbox", "scheduler"]),
  reference: z.string(),
  /** Whose trigger the reference is. */
  scheduler: z.string().optional(),
});
export type InspectQuery = z.output<typeof inspectQuery>;

export const buildRequest = upRequest.omit({ credentials: true }).extend({ agents: z.array(z.string()) });

export const imageRequest = z.object({
  dockerHost: z.string().optional(),
  names: z.array(z.string()).default([]),
  guestArgs: texts.default({}),
  userEnv: texts.optional(),
  platform: z.string().optional(),
  all: z.boolean().optional(),
  force: z.boolean().optional(),
  pruneChildren: z.boolean().optional(),
});
export type ImageRequest = z.output<typeof imageRequest>;

export const eventQuery = z.object({
  project: z.string().optional(),
  source: z.string().optional(),
  topic: z.string().optional(),
  correlation_id: z.string().optional(),
  after_sequence: z.coerce.number().int().min(0).optional(),
  offset: z.coerce.number().int().min(0).default(0),
  limit: z.coerce.number().int().min(1).max(500).default(100),
});
