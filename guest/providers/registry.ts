import { basename } from "node:path";
import { type Environment, PROTOCOLS } from "../meter/protocols.js";
import { UserError } from "../support/errors.js";
import type { SandboxSettings } from "../support/index.js";
import { didYouMean } from "../support/suggest.js";
import type { Adapter, UnknownModel } from "./adapter.js";
import { antigravity } from "./adapters/antigravity.js";
import { claude } from "./adapters/claude.js";
import { codex } from "./adapters/codex.js";
import { copilot } from "./adapters/copilot.js";
import { cursor } from "./adapters/cursor.js";
import { gemini } from "./adapters/gemini.js";
import { opencode } from "./adapters/opencode.js";
import { pi } from "./adapters/pi.js";
import { textProgram } from "./adapters/text-program.js";
import type { ProgramSettings, ProviderSettings } from "./settings.js";

export const MOCK = "mock";
export const DEFAULT_PROVIDER = "codex";

export const ADAPTERS: Record<string, Adapter> = { codex, claude, gemini, opencode, copilot, pi, cursor, antigravity };

const SPELLINGS: Record<string, string> = {
  "claude-code": "claude",
  "gemini-cli": "gemini",
  "open-code": "opencode",
  "pi-agent": "pi",
  "cursor-agent": "cursor",
};
const BUILT_IN = [...Object.keys(ADAPTERS), MOCK];

type Configured = Record<string, ProviderSettings>;

const spelled = (name: string): string => name.trim().toLowerCase().replaceAll("_", "-");

/** The name of a built-in provider or of one of `configured`, from any letter case and any other spelling. */
export function providerNamed(name: string, configured: Configured = {}): string | undefined {
  const wanted = spelled(name);
  const builtIn = BUILT_IN.find((known) => known === wanted || known === SPELLINGS[wanted]);
  const own = Object.keys(configured);
  return builtIn ?? own.find((known) => known === name) ?? own.find((known) => spelled(known) === wanted);
}

export function unknownProviderMessage(name: string, configured: Configured = {}): string {
  if (["dsh", "deepseek"].includes(spelled(name)))
    return `the provider ${name} is not supported by this release: use opencode or pi, with DeepSeek's endpoint and one of its models`;
  const known = [...new Set([...BUILT_IN, ...Object.keys(configured)])];
  return `unknown provider "${name}" (known: ${known.join(", ")}).${didYouMean(name, known)}`;
}

/** `provider` is a built-in one or a text program, never an alias. */
export type ResolvedProvider = ProviderSettings & { provider: string };

/** Follows aliases to their provider. The settings of each lie over those of what it names. */
export function resolveProvider(name: string, configured: Configured = {}, via: string[] = []): ResolvedProvider {
  const known = providerNamed(name, configured);
  if (!known) throw new UserError(unknownProviderMessage(name, configured));
  if (via.includes(known)) throw new UserError(`provider aliases go in a circle: ${[...via, known].join(" -> ")}`);
  const entry = Object.entries(configured).find(([key]) => providerNamed(key, configured) === known);
  const { provider: target, ...settings } = entry?.[1] ?? {};
  const given = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
  if (BUILT_IN.includes(known)) {
    if (target) throw new UserError(`${known} is a built-in provider, so it cannot be an alias of ${target}`);
  } else if (target) {
    return { ...resolveProvider(target, configured, [...via, known]), ...given };
  } else if (!settings.command) {
    throw new UserError(`the provider ${known} needs a command, or a provider to be an alias of`);
  }
  return { ...given, provider: known };
}

export function adapterOf(provider: string): Adapter {
  return (Object.hasOwn(ADAPTERS, provider) && ADAPTERS[provider]) || textProgram;
}

export function commandOf(adapter: Adapter, program: ProgramSettings | undefined, env: Environment): string {
  return program?.command || adapter.commandVariables?.map((name) => env[name]).find(Boolean) || adapter.command;
}

export function protocolVariablesOf({ protocols }: Adapter): string[] {
  return protocols.flatMap((protocol) => [...PROTOCOLS[protocol].keys, ...PROTOCOLS[protocol].endpoints]);
}

/** The variables that a program logs in with when it does not use the gateway. */
export function credentialVariablesOf(adapter: Adapter): string[] {
  return [...(adapter.login?.ownService ? [] : protocolVariablesOf(adapter)), ...(adapter.login?.variables ?? [])];
}

/** Whether this sandbox's agent has `credentials: passthrough` for the provider. */
export function isPassedThrough(provider: string, { passthrough = [] }: SandboxSettings): boolean {
  return passthrough.includes(provider);
}

/** Those of `models` that a provider is sure not to know. Most cannot tell. */
export async function unknownModelsOf(
  provider: string,
  program: ProgramSettings | undefined,
  models: string[],
  warn: (message: string) => void,
  sandbox: SandboxSettings = {},
): Promise<UnknownModel[]> {
  const adapter = adapterOf(provider);
  const command = commandOf(adapter, program, process.env);
  // A script would take the question for a call.
  if (program?.isWrapper && basename(command) !== adapter.command) return [];
  return (await adapter.unknownModels?.(models, { command, args: program?.args }, warn, sandbox)) ?? [];
}
