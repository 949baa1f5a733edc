import { didYouMean } from "../support/suggest.js";
import { codex } from "./codex.js";
import type { Adapter } from "./provider.js";

export const MOCK = "mock";
export const DEFAULT_PROVIDER = "codex";

export const ADAPTERS: Record<string, Adapter> = { codex };

/** Names that compose files may hold, but that have no adapter. A call to one fails its run. */
const WITHOUT_ADAPTER = ["claude", "gemini", "opencode", "pi"];

const ALIASES: Record<string, string> = {
  "claude-code": "claude",
  "gemini-cli": "gemini",
  "open-code": "opencode",
  "pi-agent": "pi",
};

const NAMES = [...Object.keys(ADAPTERS), ...WITHOUT_ADAPTER, MOCK];

/** The provider that a name means, in any letter case and by any alias. */
export function providerNamed(name: string): string | undefined {
  const spelled = name.trim().toLowerCase().replaceAll("_", "-");
  return NAMES.find((known) => known === spelled || known === ALIASES[spelled]);
}

export function unknownProviderMessage(name: string): string {
  return `unknown provider "${name}" (known: ${NAMES.join(", ")}).${didYouMean(name, NAMES)}`;
}

export function canRun(provider: string): boolean {
  return provider === MOCK || Object.hasOwn(ADAPTERS, provider);
}
