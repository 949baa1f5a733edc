import type { Permissions } from "../../journal/events.js";
import { ADAPTERS, DEFAULT_PROVIDER, MOCK, providerNamed, unknownProviderMessage } from "../../providers/registry.js";
import { RunFault } from "../faults.js";
import { type AgentCall, runAgent } from "./agent-attempts.js";
import type { CallKind, RunSetting } from "./call.js";
import { CallOptions } from "./options.js";
import { systemPromptFor } from "./role.js";

const EFFORTS = ["minimal", "low", "medium", "high", "xhigh", "max"] as const;
const PERMISSIONS = ["read-only", "workspace-write", "full", "dangerously-full-access"] as const;
const MAX_RETRIES = 100;

export const prepareAgent: CallKind = (input, setting) => {
  const given = new CallOptions("agent", input.options);
  const { options } = setting;
  const { provider, model } = route(given.text("provider"), given.text("model"), setting);
  const asked = given.choice("permissions", PERMISSIONS);
  const isolates = given.choice("isolation", ["worktree"] as const);
  // Asking for a checkout of its own is the workflow's word that the call may write there.
  const readOnlyByDefault = options.permissions === "read-only" && !setting.header.options.permissions;
  const usual = isolates && readOnlyByDefault ? "workspace-write" : options.permissions;
  const permissions: Permissions = asked === "dangerously-full-access" ? "full" : (asked ?? usual);
  const call: AgentCall = {
    prompt: String(input.prompt),
    provider,
    model,
    permissions,
    effort: given.choice("effort", EFFORTS),
    schema: given.object("schema"),
    agentType: given.text("agentType"),
    isolation: isolates,
    systemPrompt: systemPromptFor(given.text("agentType"), input.roleFolder, setting),
    retries: given.count("retries", MAX_RETRIES) ?? 0,
    timeoutMs: given.duration("timeoutMs") ?? (options.callTimeoutMs || undefined),
    idleTimeoutMs: given.duration("idleTimeoutMs") ?? (options.idleTimeoutMs || undefined),
  };
  given.reportUnknown(setting.warn);

  const { prompt, effort, agentType, isolation, schema, systemPrompt } = call;
  const details = { provider, model, effort, agentType, isolation, permissions };
  return {
    prompt,
    details,
    content: { ...details, schema, systemPrompt },
    async run(context) {
      if (!isolation) return runAgent(call, context, setting);
      const { isolated } = await import("./isolation.js");
      return isolated(context, setting, (inCheckout) => runAgent(call, context, inCheckout));
    },
  };
};

function route(
  named: string | undefined,
  ownModel: string | undefined,
  { options }: RunSetting,
): { provider: string; model?: string } {
  const resolve = (name: string): string => {
    const provider = providerNamed(name);
    if (!provider) throw new RunFault("usage", unknownProviderMessage(name));
    return provider;
  };
  // Resolved also for a mock run, whose purpose is to find such mistakes.
  const runProvider = resolve(options.provider ?? DEFAULT_PROVIDER);
  const provider = named ? resolve(named) : runProvider;
  if (options.mock) return { provider: MOCK };
  // The run's model is a name of the run's provider, and means nothing to another.
  const model = ownModel ?? (provider === runProvider ? options.model : undefined);
  return { provider, model: model ?? ADAPTERS[provider]?.defaultModel?.(process.env) };
}
