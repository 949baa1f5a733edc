import { posix } from "node:path";
import { MCP_FILE } from "../../guest/providers/index.js";
import type { Command } from "../../guest/supervisor/index.js";
import type { WorkspaceSource } from "../../guest/support/index.js";
import { PROFILES_FILE, SYSTEM_PROMPT_FILE, sandboxVariables } from "../../guest/support/index.js";
import { withoutCredentials } from "../compose/credentials.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf, mcpConfigOf, profilesOf, sandboxEnvOf } from "../compose/deployment.js";
import { accessEnvOf } from "../gateway/command-env.js";
import type { Store } from "../store/store.js";
import type { GuestPaths } from "./driver.js";
import { proxyEnvOf, proxyPasswordsIn } from "./proxies.js";

interface Owner {
  store: Store;
  deployment: Deployment;
  agent: string;
  /** Values to mask, beside those of the compose file. */
  secrets?: string[];
}

/** Completes a command with what every command of an agent gets: its variables, system prompt and MCP servers. */
export function agentCommand(
  { store, deployment, agent, secrets = [] }: Owner,
  { paths, source }: { paths: GuestPaths; source?: WorkspaceSource },
  given: Partial<Command>,
): Command {
  const { defaultModel } = deployment.settings;
  const spec = agentOf(deployment, agent);
  // They go with each command, and not into the container's settings, which a set-up's image would keep.
  const proxies = proxyEnvOf(deployment, agent);
  return {
    ...given,
    cwd: posix.resolve(paths.workspace, given.cwd ?? "."),
    env: {
      ...proxies,
      ...(defaultModel && { LLM_MODEL: defaultModel }),
      ...withoutCredentials({ ...sandboxEnvOf(deployment, agent), ...given.env }),
      ...sandboxVariables({ source }),
      ...accessEnvOf(store, deployment, agent, given.env, [...secrets, ...proxyPasswordsIn(proxies)]),
    },
    files: {
      ...given.files,
      [posix.join(paths.stateRoot, SYSTEM_PROMPT_FILE)]: spec.system_prompt ?? "",
      [posix.join(paths.stateRoot, PROFILES_FILE)]: JSON.stringify(profilesOf(deployment.spec)),
      [posix.join(paths.stateRoot, MCP_FILE)]: JSON.stringify(mcpConfigOf(spec)),
    },
  };
}
