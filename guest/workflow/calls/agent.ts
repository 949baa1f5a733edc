import type { Permissions } from "../../journal/events.js";
import { PERMISSIONS } from "../../journal/events.js";
import { RunFault } from "../../journal/index.js";
import { MOCK } from "../../providers/registry.js";
import { EFFORTS } from "../../providers/settings.js";
import type { JsonObject } from "../../support/json.js";
import type { PreparedCall } from "../call.js";
import type { RunContext } from "../context.js";
import type { RunOptions } from "../options.js";
import { type AgentCall, runAgent } from "./agent-attempts.js";
import { cacheAge, cached } from "./cache.js";
import type { CallKind, CallLabels } from "./kind.js";
import { countUpTo, decodeOptions, globs, jsonObject, milliseconds, oneOf, shortText } from "./options.js";
import { rechecking, recheckOf } from "./recheck.js";
import { roleFor } from "./role.js";
import { route } from "./route.js";
import { inWorktree, isolated } from "./worktree.js";

const MAX_RETRIES = 100;

/** What a dialect, and never a script, can set for an agent call. */
export type AgentTraits = Pick<
  AgentCall,
  "replySchema" | "repairs" | "retryPolicy" | "mockReply" | "folder" | "program" | "effort"
> & {
  /** This stands in for the sandbox's own. */
  systemPrompt?: string;
};

const OPTIONS = {
  agentType: shortText,
  provider: shortText,
  model: shortText,
  effort: oneOf(EFFORTS),
  permissions: oneOf([...PERMISSIONS, "dangerously-full-access"]),
  isolation: oneOf(["worktree"]),
  inputs: globs,
  cache: cacheAge,
  schema: jsonObject,
  retries: countUpTo(MAX_RETRIES),
  timeoutMs: milliseconds,
  idleTimeoutMs: milliseconds,
};
type AgentOptions = ReturnType<typeof decodeOptions<typeof OPTIONS>>;

function permissionsOf({ permissions, cache, isolation }: AgentOptions, { options, asked }: RunContext): Permissions {
  if (permissions) return permissions === "dangerously-full-access" ? "full" : permissions;
  if (cache) return "read-only";
  // Asking for a checkout of its own is the workflow's word that the call may write there.
  return isolation && options.permissions === "read-only" && !asked.permissions
    ? "workspace-write"
    : options.permissions;
}

function agentCallOf(input: JsonObject, given: AgentOptions, run: RunContext, labels: CallLabels): AgentCall {
  const { options } = run;
  const traits = (input.traits ?? {}) as AgentTraits;
  const role = roleFor(given.agentType, input.roleFolder, run);
  const call: AgentCall = {
    prompt: options.promptSuffix ? `${input.prompt}\n\n${options.promptSuffix}` : String(input.prompt),
    ...route({ provider: given.provider, model: given.model ?? role.model, effort: given.effort }, labels, options),
    ...traits,
    permissions: role.onlyReads ? "read-only" : permissionsOf(given, run),
    roleTools: role.tools,
    schema: given.schema,
    agentType: given.agentType,
    isolation: given.isolation,
    systemPrompt: traits.systemPrompt ?? role.systemPrompt,
    retries: given.retries ?? 0,
    timeoutMs: given.timeoutMs ?? (options.callTimeoutMs || undefined),
    idleTimeoutMs: given.idleTimeoutMs ?? (options.idleTimeoutMs || undefined),
  };
  if (call.provider !== MOCK) call.mockReply = undefined;
  if (call.permissions !== "read-only" && run.host.sandboxWorkspace(run.header.workspace)?.source?.onlyReads)
    throw new RunFault(
      "not-allowed",
      `"${labels.label}" has ${call.permissions} permissions, and on the local driver a stranger's code gets only read-only agents: use Docker`,
    );
  call.keepsTrace = call.permissions === "read-only" && !call.isolation;
  return call;
}

export const prepareAgent: CallKind = async (input, run, labels) => {
  const { options } = run;
  const given = decodeOptions("agent", OPTIONS, input.options, run.warn);
  if (input.in) given.isolation = "worktree";
  const call = agentCallOf(input, given, run, labels);
  const { inputs, cache: cacheMs } = given;
  const {
    prompt,
    provider,
    model,
    effort,
    agentType,
    isolation,
    schema,
    systemPrompt,
    replySchema,
    mockReply,
    folder,
  } = call;
  const details = { provider, model, effort, agentType, isolation, permissions: call.permissions };
  // A rehearsal's answer does not depend on the model that it stands in for.
  const shaping = {
    roleTools: call.roleTools as JsonObject | undefined,
    ...details,
    model: options.mock ? undefined : model,
  };
  if (cacheMs && (call.permissions !== "read-only" || isolation))
    throw new RunFault(
      "usage",
      "agent(): only a read-only call outside a worktree can have a cache, since no edit comes back from one",
    );
  const prepared: PreparedCall = {
    prompt,
    details,
    inputs,
    content: { schema, systemPrompt, replySchema, mockReply, folder, ...shaping },
    writes: howItWrites(call, options),
    run: (context) => runAgent(call, context, run),
  };
  if (input.in) return inWorktree(prepared, run.worktrees.named(input.in));
  if (isolation) return isolated(prepared, run);
  // The remote calls of journal version 2 were about a commit.
  if (run.executor.isRemote) prepared.dependsOn = await run.worktrees.dependencyOn(run.code.head);
  if (!call.keepsTrace) return prepared;
  const recheck = recheckOf(call, run);
  return cacheMs ? cached(prepared, recheck, cacheMs, run) : rechecking(prepared, recheck, run);
};

function howItWrites({ provider, permissions }: AgentCall, { providers = {} }: RunOptions): string | false {
  if (provider === MOCK) return false;
  if (permissions !== "read-only") return `has ${permissions} permissions`;
  const hasOwnCommands = Object.values(providers).some(({ command, args }) => command || args?.length);
  return hasOwnCommands && "may run a command that the project's settings give";
}
