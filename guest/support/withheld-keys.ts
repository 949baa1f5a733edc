import { isKey } from "./model-keys.js";
import { readSandbox } from "./sandbox.js";
import { nameMatches } from "./secrets.js";

/**
 * Returns the variables that hide this process's model keys and forge tokens from an agent or a command, except those
 * that fit `allowed`. A sandbox hides none, since it has only what its agent was given.
 */
export function withheldKeys(allowed: readonly string[] = []): Record<string, undefined> {
  if (readSandbox().gatewayUrl) return {};
  const names = Object.keys(process.env).filter((name) => isKey(name) && !nameMatches(name, allowed));
  return Object.fromEntries(names.map((name) => [name, undefined]));
}
