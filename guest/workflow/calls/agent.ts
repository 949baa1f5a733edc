import type { Permissions } from "../../journal/events.js";
import { MOCK } from "../../providers/registry.js";
import { EFFORTS } from "../../providers/settings.js";
import { type AgentCall, runAgent } from "./agent-attempts.js";
import type { CallKind } from "./call.js";
import { CallOptions } from "./options.js";
import { systemPromptFor } from "./role.js";
import { route } from "./route.js";

const PERMISSIONS = ["read-only", "workspace-write", "full", "dangerously-full-access"] as const;
const MAX_RETRIES = 100;

/** What a dialect, and never a script, can set for an agent call. */
export type AgentTraits = Pick<
  AgentCall,
  "replySchema" | "repairs" | "retryPolicy" | "mockReply" | "folder" | "program" | "effort"
> & {
  /** Stands in for the sandbox's own. */
  systemPrompt?: string;
};

export const prepareAgent: CallKind = (input, setting, place) => {
  const given = new CallOptions("agent", input.options);
  const { options } = setting;
  const traits = (input.traits ?? {}) as AgentTraits;
  const named = {
    provider: given.text("provider"),
    model: given.text("model"),
    effort: given.choice("effort", EFFORTS),
  };
  const asked = given.choice("permissions", PERMISSIONS);
  const isolates = given.choice("isolation", ["worktree"] as const);
  // Asking for a checkout of its own is the workflow's word that the call may write there.
  const readOnlyByDefault = options.permissions === "read-only" && !setting.header.options.permissions;
  const usual = isolates && readOnlyByDefault ? "workspace-write" : options.permissions;
  const permissions: Permissions = asked === "dangerously-full-access" ? "full" : (asked ?? usual);
  const call: AgentCall = {
    ...route(named, place, options),
    ...traits,
    prompt: options.promptSuffix ? `${input.prompt}\n\n${options.promptSuffix}` : String(input.prompt),
    permissions,
    schema: given.object("schema"),
    agentType: given.text("agentType"),
    isolation: isolates,
    systemPrompt: traits.systemPrompt ?? systemPromptFor(given.text("agentType"), input.roleFolder, setting),
    retries: given.count("retries", MAX_RETRIES) ?? 0,
    timeoutMs: given.duration("timeoutMs") ?? (options.callTimeoutMs || undefined),
    idleTimeoutMs: given.duration("idleTimeoutMs") ?? (options.idleTimeoutMs || undefined),
  };
  if (call.provider !== MOCK) call.mockReply = undefined;
  given.reportUnknown(setting.warn);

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
  const details = { provider, model, effort, agentType, isolation, permissions };
  return {
    prompt,
    details,
    content: { ...details, schema, systemPrompt, replySchema, mockReply, folder },
    async run(context) {
      if (!isolation) return runAgent(call, context, setting);
      const { isolated } = await import("./isolation.js");
      return isolated(context, setting, (inCheckout) => runAgent(call, context, inCheckout));
    },
  };
};
