import type { Permissions } from "../../journal/events.js";
import { PERMISSIONS } from "../../journal/events.js";
import { RunFault } from "../../journal/index.js";
import { MOCK } from "../../providers/registry.js";
import { EFFORTS } from "../../providers/settings.js";
import type { JsonObject } from "../../support/json.js";
import type { PreparedCall } from "../call.js";
import type { RunOptions } from "../options.js";
import { type AgentCall, runAgent } from "./agent-attempts.js";
import { cacheAge, cached } from "./cache.js";
import type { CallKind } from "./kind.js";
import { CallOptions } from "./options.js";
import { roleFor } from "./role.js";
import { route } from "./route.js";
import { inWorktree, isolated, onCommit } from "./worktree.js";

const MAX_RETRIES = 100;

/** What a dialect, and never a script, can set for an agent call. */
export type AgentTraits = Pick<
  AgentCall,
  "replySchema" | "repairs" | "retryPolicy" | "mockReply" | "folder" | "program" | "effort"
> & {
  /** Stands in for the sandbox's own. */
  systemPrompt?: string;
};

export const prepareAgent: CallKind = async (input, run, place) => {
  const given = new CallOptions("agent", input.options);
  const { options } = run;
  const traits = (input.traits ?? {}) as AgentTraits;
  const role = roleFor(given.text("agentType"), input.roleFolder, run);
  const named = {
    provider: given.text("provider"),
    model: given.text("model") ?? role.model,
    effort: given.choice("effort", EFFORTS),
  };
  const asked = given.choice("permissions", [...PERMISSIONS, "dangerously-full-access"] as const);
  const isolates = given.choice("isolation", ["worktree"] as const) ?? (input.in ? "worktree" : undefined);
  const [inputs, cacheMs] = [given.inputs(), cacheAge(given)];
  // Asking for a checkout of its own is the workflow's word that the call may write there.
  const readOnlyByDefault = options.permissions === "read-only" && !run.asked.permissions;
  const usual = cacheMs ? "read-only" : isolates && readOnlyByDefault ? "workspace-write" : options.permissions;
  const permissions: Permissions = asked === "dangerously-full-access" ? "full" : (asked ?? usual);
  const call: AgentCall = {
    prompt: options.promptSuffix ? `${input.prompt}\n\n${options.promptSuffix}` : String(input.prompt),
    ...route(named, place, options),
    ...traits,
    permissions: role.onlyReads ? "read-only" : permissions,
    roleTools: role.tools,
    schema: given.object("schema"),
    agentType: given.text("agentType"),
    isolation: isolates,
    systemPrompt: traits.systemPrompt ?? role.systemPrompt,
    retries: given.count("retries", MAX_RETRIES) ?? 0,
    timeoutMs: given.duration("timeoutMs") ?? (options.callTimeoutMs || undefined),
    idleTimeoutMs: given.duration("idleTimeoutMs") ?? (options.idleTimeoutMs || undefined),
  };
  if (call.provider !== MOCK) call.mockReply = undefined;
  given.reportUnknown(run.warn);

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
    roleTools: role.tools as JsonObject | undefined,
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
  const placed = run.executor.remote || options.executor === "temporal" ? await onCommit(prepared, run) : prepared;
  return cacheMs ? cached(placed, cacheMs, run) : placed;
};

function howItWrites({ provider, permissions }: AgentCall, { providers = {} }: RunOptions): string | false {
  if (provider === MOCK) return false;
  if (permissions !== "read-only") return `has ${permissions} permissions`;
  const hasOwnCommands = Object.values(providers).some(({ command, args }) => command || args?.length);
  return hasOwnCommands && "may run a command that the project's settings give";
}
