import { ADAPTERS, adapterOf, DEFAULT_PROVIDER } from "../../guest/providers/index.js";
import type { Settings } from "./deployment.js";
import type { AgentSpec } from "./schema.js";

/** Any tag of this is built from our own Dockerfile when it is first needed. */
export const GUEST_REPOSITORY = "agent-compose-guest";
export const GUEST_IMAGE = `${GUEST_REPOSITORY}:latest`;
/** These are the provider programs that the guest image can install. */
export const GUEST_COMMANDS = Object.values(ADAPTERS).flatMap(({ command, testedVersion }) =>
  testedVersion ? command : [],
);

export const isGuestImage = (name: string): boolean => name.split(":")[0] === GUEST_REPOSITORY;

export function driverOf(agent: AgentSpec, settings: Settings): "docker" | "local" {
  return settings.driver ?? (agent.driver.local ? "local" : "docker");
}

/** The names that an agent's own build gets. */
export function tagsOf({ image, build }: AgentSpec): string[] {
  return [...new Set([...(image ? [image] : []), ...(build?.tags ?? [])])];
}

export function imageOf(agent: AgentSpec, settings: Settings): string {
  return tagsOf(agent)[0] ?? settings.defaultImage ?? GUEST_IMAGE;
}

/** The `PROVIDERS` that the default guest image needs, if it lacks one of `used`. One built with none brings its own. */
export function providersArgument(builtWith: string = DEFAULT_PROVIDER, used: string[] = []): Record<string, string> {
  const installed = builtWith
    .toLowerCase()
    .split(/[\s,]+/)
    .filter((name) => name && name !== "none");
  const missing = used.filter((name) => adapterOf(name).testedVersion && !installed.includes(name));
  return installed.length > 0 && missing.length > 0
    ? { PROVIDERS: [...new Set([...installed, ...missing])].join(",") }
    : {};
}

export function serviceImagesOf({ services = {} }: AgentSpec): string[] {
  return Object.values(services).map(({ image }) => image);
}
