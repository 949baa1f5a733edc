// From `providers.<name>` to how a program is started.

import { adapterOf, MOCK, type ProgramSettings, type ProviderSettings, providerNamed } from "../../providers/index.js";
import type { Config } from "./config-schema.js";

type Entry = NonNullable<NonNullable<Config["providers"]>[string]>;

/** The arguments that its own configurations spell out. Our adapters pass their own, which these would contradict. */
const USUAL_ARGS: Record<string, RegExp> = {
  codex: /^--(json|ephemeral)$/,
  gemini: /^(--output-format(=.*)?|json|--approval-mode(=.*)?|plan)$/,
  copilot: /^(-s|--no-ask-user|--no-auto-update|--output-format(=.*)?|json)$/,
  opencode: /^(--format(=.*)?|json)$/,
  pi: /^(--mode(=.*)?|json)$/,
  cursor: /^(--output-format(=.*)?|json|--trust)$/,
};

const PI_SWITCHES = ["noContextFiles", "noExtensions", "noSkills", "noPromptTemplates", "noThemes"];

const READ = [
  ..."command args defaultModel defaultThinkingEffort timeoutMs modelArg promptMode responses piProvider thinking".split(
    " ",
  ),
  ..."systemPrompt appendSystemPrompt safeTools fullAccessTools defaultAgent defaultVariant".split(" "),
  ...PI_SWITCHES,
];

/** Keys that say how to pass what our adapters pass in their own way, with the values that change nothing under ODW either. */
const USUAL_VALUES: Record<string, unknown[]> = {
  promptFlag: ["-p"],
  modelFlag: ["--model"],
  sandboxFlag: ["--sandbox"],
  dangerouslySkipPermissionsFlag: ["--yolo", "--dangerously-skip-permissions", "--force"],
  permissionPolicy: ["restricted", "read-only", "sandbox"],
  useSandboxByDefault: [true],
  executionMode: ["json"],
  approvalMode: ["no-approve"],
  noSession: [true],
  deterministicEnv: [true],
};

/** Keys that change something under ODW itself, and nothing here. */
export function idleKeys({ providers = {} }: Config): string[] {
  return Object.entries(providers).flatMap(([owner, given]) =>
    Object.entries(given ?? {}).flatMap(([key, value]) =>
      READ.includes(key) || (Object.hasOwn(USUAL_VALUES, key) && USUAL_VALUES[key]?.includes(value))
        ? []
        : `providers.${owner}.${key}`,
    ),
  );
}

/** The entries that are no built-in provider: programs that read a prompt and print text. */
export function ownProviders({ providers = {} }: Config): Record<string, ProviderSettings> {
  const own = Object.entries(providers).flatMap(([name, entry]) =>
    entry?.command && !providerNamed(name) ? [[name, { command: entry.command }]] : [],
  );
  return Object.fromEntries(own);
}

/** What an entry's keys add after the adapter's own arguments. */
function laterArgs(provider: string, entry: Entry, call: { isUnrestricted?: boolean; agent?: unknown }): string[] {
  const flag = (name: string, value: unknown): string[] => (typeof value === "string" && value ? [name, value] : []);
  if (provider === "opencode") return flag("--agent", call.agent ?? entry.defaultAgent);
  if (provider !== "pi") return [];
  return [
    ...flag("--provider", entry.piProvider),
    ...flag("--system-prompt", entry.systemPrompt),
    ...flag("--append-system-prompt", entry.appendSystemPrompt),
    ...flag("--tools", (call.isUnrestricted ? entry.fullAccessTools : entry.safeTools)?.join(",")),
    ...PI_SWITCHES.flatMap((key) =>
      entry[key] === true ? `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}` : [],
    ),
  ];
}

export function programOf(
  { config }: { config: Config },
  provider: string,
  call: Parameters<typeof laterArgs>[2] = {},
): ProgramSettings | undefined {
  const entry = config.providers?.[provider] ?? {};
  const { command, args, modelArg, promptMode } = entry;
  const later = laterArgs(provider, entry, call);
  if (provider === MOCK || (!command && !args && later.length === 0)) return undefined;
  const own = args?.filter((arg) => !USUAL_ARGS[provider]?.test(arg));
  // The subcommand alone is no setting, and would keep models from being checked.
  const given = own?.length === 1 && /^(exec|run)$/.test(own[0] ?? "") ? undefined : own;
  const usual = adapterOf(provider).command;
  const isWrapper = Boolean(usual && command && command !== usual);
  return {
    command,
    args: given,
    laterArgs: later,
    isWrapper,
    promptMode,
    modelFlag: modelArg === false ? undefined : (modelArg?.flag ?? "--model"),
  };
}
