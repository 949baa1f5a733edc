import { statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { adapterOf, credentialVariablesOf, DEFAULT_PROVIDER, resolveProvider } from "../../guest/providers/index.js";
import type { Environment } from "./interpolate.js";
import { runOptionsIn } from "./run-options.js";
import type { AgentSpec, ComposeSpec } from "./schema.js";

/** The provider of an agent's calls that name none. */
export function providerOf(spec: ComposeSpec, agent: AgentSpec): string {
  const { provider } = runOptionsIn(agent.scheduler?.workflow ?? {});
  return resolveProvider(provider ?? agent.provider ?? DEFAULT_PROVIDER, spec.providers).provider;
}

/** The providers that log in by themselves in an agent's sandbox. */
export function passedThrough(spec: ComposeSpec, agent: AgentSpec): string[] {
  const { credentials } = agent;
  if (typeof credentials === "object") return credentials.passthrough;
  return credentials === "passthrough" ? [providerOf(spec, agent)] : [];
}

/** Returns the hosts at which those providers reach their models. */
export const loginHostsOf = (spec: ComposeSpec, agent: AgentSpec): string[] =>
  passedThrough(spec, agent).flatMap((provider) => adapterOf(provider).login?.hosts ?? []);

/** What a sandbox can reach beside the gateway. A change in it replaces the container. */
export interface SandboxAccess {
  network: "open" | "none" | "allow";
  /** An open network reaches link-local addresses too. */
  linkLocal?: boolean;
  passthrough: string[];
  /** `name` is the path below the home. A mount holds on to one `inode`, also after a new login has replaced the file. */
  logins: { name: string; source: string; inode: number }[];
}

/** A provider's login file, unless `held` has a token that takes its place. */
function loginFileOf(provider: string, held: Environment): string | undefined {
  const { file, token } = adapterOf(provider).login ?? {};
  return token && held[token.variable] ? undefined : file;
}

/** `held` has the agent's credentials. */
export function sandboxAccessOf(spec: ComposeSpec, agent: AgentSpec, held: Environment): SandboxAccess {
  const { network = "open" } = agent;
  const passthrough = passedThrough(spec, agent);
  const logins = passthrough
    .flatMap((provider) => loginFileOf(provider, held) ?? [])
    .flatMap((name) => {
      const source = join(homedir(), name);
      const found = statSync(source, { throwIfNoEntry: false });
      return found?.isFile() ? [{ name, source, inode: found.ino }] : [];
    });
  return { network: typeof network === "object" ? "allow" : network, linkLocal: agent.link_local, passthrough, logins };
}

/** One sentence for each provider of each agent that is passed through. */
export function exposureWarnings(spec: ComposeSpec, heldBy: (agent: string) => Environment = () => ({})): string[] {
  return Object.entries(spec.agents).flatMap(([name, agent]) =>
    passedThrough(spec, agent).map((provider) => {
      const adapter = adapterOf(provider);
      const variables = credentialVariablesOf(adapter);
      const [file, token] = [loginFileOf(provider, heldBy(name)), adapter.login?.token];
      const better =
        file && token
          ? `. Each renewal of that login can log others out: set ${token.variable} instead, from "${token.command}"`
          : "";
      const exposed = [
        ...(file ? [`read and change ~/${file}`] : []),
        ...(variables.length > 0 ? [`read those that are set of ${variables.join(", ")}`] : []),
      ];
      if (exposed.length === 0) return `${name}: ${provider} has no login that can be passed through`;
      const unreachable = agent.network === "none" ? ". With network: none it cannot reach its service" : "";
      return `${name}: ${provider} bypasses the gateway, so anything in the sandbox can ${exposed.join(", and ")}${unreachable}${better}`;
    }),
  );
}
