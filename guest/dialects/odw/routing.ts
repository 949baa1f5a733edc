import { existsSync } from "node:fs";
import { resolve } from "node:path";
import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import type { MockReply } from "../../providers/provider.js";
import { MOCK, providerNamed, unknownProviderMessage } from "../../providers/registry.js";
import { schemaCheck } from "../../providers/schema/check.js";
import type { JsonObject } from "../../support/json.js";
import type { AgentTraits } from "../../workflow/calls/agent.js";
import { type Choice, choice, type MockResponse } from "./config-schema.js";
import { OdwError } from "./errors.js";
import { permissions } from "./literals.js";
import { ownProviders, programOf } from "./programs.js";
import { type Project, settingsOf } from "./project.js";

const agentCall = z.object({
  ...choice.shape,
  id: z.string().min(1).optional(),
  label: z.string().optional(),
  schema: z.record(z.string(), z.json()).optional(),
  structuredOutput: z
    .object({ transport: z.enum(["auto", "prompt", "validate-only", "native"]).optional() })
    .optional(),
  permissions: permissions.optional(),
  cwd: z.string().optional(),
  metadata: z.record(z.string(), z.json()).optional(),
});

const SOURCES = ["agent", "provider-alias", "cli", "cli", "provider-config", "global-config"];
const NO_EFFORTS = ["gemini", "copilot", "antigravity", "cursor"];

/** One call as the engine takes it, and what its envelope needs. */
export interface Routed {
  options: JsonObject;
  traits: AgentTraits;
  maxAttempts?: number;
  providerSelection: { requestedProvider: string; providerAlias?: string; provider: string };
  /** For its events and its folder. */
  choices: {
    model?: string | null;
    thinkingEffort?: string;
    modelResolutionSource: string;
    thinkingEffortResolutionSource: string;
    providerAliasChain?: string[];
    requestedProviderSource: string;
  };
  /** What a configured mock says that it printed. */
  process?: Pick<MockResponse, "stdout" | "stderr" | "exitCode">;
}

/** The provider behind a name, which may be an alias. */
export function providerOf(project: Project, name: string): { provider: string; alias?: Choice } {
  const alias = project.aliases.get(name);
  const providers = { ...ownProviders(project.config), ...project.options.providers };
  const known = {
    ...providers,
    ...Object.fromEntries([...project.aliases.keys()].map((one) => [one, {}])),
  };
  const provider = providerNamed(alias?.provider ?? name, providers);
  if (!provider) throw new OdwError("PROVIDER_REFERENCE_NOT_FOUND", unknownProviderMessage(name, known));
  return { provider, alias };
}

function chainOf({ config }: Project, name: string | undefined): string[] {
  const parentOf = (one: string): string | undefined => config.providerAliases?.[one]?.extends;
  const chain: string[] = [];
  for (let at = name; at !== undefined; at = parentOf(at)) chain.unshift(at);
  return chain;
}

/** `layers` go from the weakest to the strongest. `false` switches off all that is below it. */
function retryOf(layers: Choice["retry"][]) {
  const standing = layers.slice(layers.lastIndexOf(false) + 1).filter(Boolean);
  const merged: Exclude<Choice["retry"], false | undefined> = Object.assign({}, ...standing);
  if (standing.length === 0 || merged.enabled === false) return undefined;
  const { maxAttempts = 3, delayMs = 1000, backoff, maxDelayMs = 30_000, jitter = true, disableDelay } = merged;
  return { maxAttempts, delayMs: disableDelay ? 0 : delayMs, factor: backoff === "fixed" ? 1 : 2, maxDelayMs, jitter };
}

function mockReplyOf({ text, json, stdout, stderr, exitCode, delayMs, timeout, fail }: MockResponse): MockReply {
  if (timeout) return { delayMs, failure: { code: "timeout", message: "mock timed out, as it was configured to" } };
  if (exitCode || fail)
    return { delayMs, failure: { code: "crash", message: stderr || `mock exited with code ${exitCode || 1}` } };
  return { delayMs, text: text ?? (json === undefined ? (stdout ?? "mock response") : JSON.stringify(json)) };
}

/** Applies the precedence: the call, its alias, the command line, the profile, its provider's settings, the rest. */
export function routeCall(project: Project, given: unknown): Routed {
  const { data: call, error } = agentCall.safeParse(given);
  if (error) {
    const problems = error.issues.map(({ path, message }) => `${toDotPath(path)}: ${message}`);
    throw new OdwError("INVALID_DSL_CALL", `agent(): ${problems.join("; ")}`);
  }
  // A program that cannot start there would be taken for a missing one.
  if (call.cwd && !existsSync(resolve(project.roots.at(-1) ?? "", call.cwd)))
    throw new OdwError("INVALID_DSL_CALL", `agent(): cwd: there is no folder ${call.cwd}`);
  const { config, flags, profile, options } = project;
  const requestedProvider = call.provider ?? settingsOf(project).provider;
  const { provider, alias } = providerOf(project, requestedProvider);
  const own = config.providers?.[provider] ?? {};
  const layers: Choice[] = [
    call,
    alias ?? {},
    {
      ...flags,
      model: options.forceModel ?? (provider === options.provider ? options.model : undefined),
      thinkingEffort: flags.thinkingEffort ?? ((options.forceEffort ?? options.effort) as Choice["thinkingEffort"]),
      timeoutMs: options.callTimeoutMs || flags.timeoutMs,
    },
    profile.run ?? {},
    {
      model: own.defaultModel ?? undefined,
      thinkingEffort: own.defaultThinkingEffort ?? own.thinking,
      timeoutMs: own.timeoutMs,
    },
    { model: config.defaultModel, timeoutMs: config.timeoutMs ?? 900_000, retry: config.retry },
  ];
  const chosen = <Key extends keyof Choice>(key: Key): Choice[Key] =>
    layers.find((layer) => layer[key] !== undefined)?.[key];

  const variant = provider === "opencode" ? call.metadata?.opencodeVariant : undefined;
  if (typeof variant === "string" && call.thinkingEffort)
    throw new OdwError(
      "THINKING_EFFORT_CONFLICT",
      "agent(): give thinkingEffort or metadata.opencodeVariant, and not both",
    );
  const effort = typeof variant === "string" ? variant : (chosen("thinkingEffort") ?? own.defaultVariant);
  const sourceOf = (key: keyof Choice): string | undefined =>
    SOURCES[layers.findIndex((layer) => layer[key] !== undefined)];
  if (own.modelArg === false && chosen("model"))
    throw new OdwError(
      "MODEL_NOT_SUPPORTED",
      `agent(): ${provider} has modelArg: false, and so cannot be given a model`,
    );
  const lacksEffort =
    NO_EFFORTS.includes(provider) ||
    (provider === "codex" && effort === "xhigh") ||
    (effort === "off" && !["pi", "opencode", MOCK].includes(provider));
  if (effort && lacksEffort)
    throw new OdwError(
      NO_EFFORTS.includes(provider) ? "THINKING_EFFORT_NOT_SUPPORTED" : "THINKING_EFFORT_VALUE_UNSUPPORTED",
      `agent(): ${provider} has no thinkingEffort "${effort}"`,
    );

  const schema = call.schema as JsonObject | undefined;
  if (schema) schemaCheck(schema);
  const responses = config.providers?.[MOCK]?.responses ?? {};
  const key = [call.id, call.label, "default"].find((one) => one !== undefined && Object.hasOwn(responses, one));
  const isMock = provider === MOCK || options.mock === true;
  // A rehearsal of a real provider's call gets data that fits its schema, as it does in every dialect.
  const rehearsed = provider !== MOCK && schema && (key ?? "default") === "default";
  const response = isMock && !rehearsed ? (responses[key ?? ""] ?? {}) : undefined;
  const { maxAttempts, ...retryPolicy } = retryOf(layers.map((layer) => layer.retry).reverse()) ?? {
    ...{ maxAttempts: undefined, delayMs: 0, factor: 1, maxDelayMs: 0, jitter: false },
  };
  return {
    options: {
      provider,
      model: chosen("model") ?? null,
      schema: call.structuredOutput?.transport === "validate-only" ? null : (schema ?? null),
      permissions: call.permissions ? "full" : (options.permissions ?? "read-only"),
      timeoutMs: chosen("timeoutMs") ?? null,
      retries: (maxAttempts ?? 1) - 1,
    },
    traits: {
      effort: provider === "opencode" && effort === "off" ? "none" : effort,
      program: options.mock
        ? undefined
        : programOf(project, provider, {
            isUnrestricted: Boolean(call.permissions),
            agent: call.metadata?.opencodeAgent,
          }),
      replySchema: schema,
      repairs: 0,
      retryPolicy,
      folder: call.cwd,
      mockReply: response && mockReplyOf(response),
    },
    maxAttempts,
    choices: {
      model: chosen("model"),
      thinkingEffort: effort,
      modelResolutionSource: sourceOf("model") ?? "provider-default",
      thinkingEffortResolutionSource:
        sourceOf("thinkingEffort")?.replace("provider-config", "provider-default") ?? "provider-cli-default",
      providerAliasChain: alias && chainOf(project, requestedProvider),
      requestedProviderSource: call.provider
        ? "agent"
        : (options.provider ?? profile.run?.provider)
          ? "cli"
          : config.defaultProvider
            ? "globalConfig"
            : "builtIn",
    },
    providerSelection: { requestedProvider, providerAlias: alias && requestedProvider, provider },
    process: response && { stdout: response.stdout, stderr: response.stderr, exitCode: response.exitCode },
  };
}
