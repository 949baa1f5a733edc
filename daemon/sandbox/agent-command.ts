import { posix } from "node:path";
import type { Provenance } from "../../guest/code/index.js";
import { MCP_FILE } from "../../guest/providers/index.js";
import type { Command } from "../../guest/supervisor/index.js";
import { PROFILES_FILE, SANDBOX_ENV, SYSTEM_PROMPT_FILE } from "../../guest/support/index.js";
import { withoutCredentials } from "../compose/credentials.js";
import type { Deployment } from "../compose/deployment.js";
import { agentOf, declaredEnvOf, mcpConfigOf, profilesOf } from "../compose/deployment.js";
import { accessEnvOf } from "../gateway/command-env.js";
import type { Store } from "../store/store.js";
import type { GuestPaths } from "./driver.js";

interface Owner {
  store: Store;
  deployment: Deployment;
  agent: string;
  /** Values to mask, beside those of the compose file. */
  secrets?: string[];
}

/** Completes a command with what every command of an agent gets: its variables, system prompt and MCP servers. */
export function agentCommand(
  { store, deployment, agent, secrets }: Owner,
  { paths, provenance }: { paths: GuestPaths; provenance?: Provenance },
  given: Partial<Command>,
): Command {
  const { defaultModel } = deployment.settings;
  const spec = agentOf(deployment, agent);
  return {
    ...given,
    cwd: posix.resolve(paths.workspace, given.cwd ?? "."),
    env: {
      ...(defaultModel && { LLM_MODEL: defaultModel }),
      ...withoutCredentials({ ...declaredEnvOf(deployment, agent), ...given.env }),
      ...(provenance && { [SANDBOX_ENV.provenance]: JSON.stringify(provenance) }),
      ...accessEnvOf(store, deployment, agent, given.env, secrets),
    },
    files: {
      ...given.files,
      [posix.join(paths.stateRoot, SYSTEM_PROMPT_FILE)]: spec.system_prompt ?? "",
      [posix.join(paths.stateRoot, PROFILES_FILE)]: JSON.stringify(profilesOf(deployment.spec)),
      [posix.join(paths.stateRoot, MCP_FILE)]: JSON.stringify(mcpConfigOf(spec)),
    },
  };
}
