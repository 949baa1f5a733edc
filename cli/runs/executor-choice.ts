import { existsSync } from "node:fs";
import { FILE_NAMES, findComposeFile } from "../../daemon/compose/find.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import type { GlobalOptions } from "../support/command.js";

/**
 * The options for a run on Temporal, if `--executor` asks for that, or `--agent` names an agent of a compose file that
 * has an `executor`. The compose file is optional: Temporal's own variables are enough.
 */
export async function onTemporal(
  options: RunOptions,
  { agent, file, projectName }: GlobalOptions & { agent?: string },
): Promise<RunOptions | undefined> {
  const { executor } = options;
  if (executor === "local") return undefined;
  const hasFile = file !== undefined || (!projectName && FILE_NAMES.some((name) => existsSync(name)));
  if (!hasFile) return executor && { ...options, temporal: { agent } };

  const { loadProject } = await import("../../daemon/projects/load.js");
  const { executorVariablesIn, temporalOptionsOf, workerEnvironmentOf } = await import(
    "../../daemon/compose/executor.js"
  );
  const { withAgentDefaults } = await import("../../daemon/compose/deployment.js");
  const { project, env } = await loadProject(findComposeFile(file));
  const { agents, providers, redact_env: patterns = [] } = project.spec;
  if (!executor && !project.spec.executor) return undefined;
  Object.assign(process.env, executorVariablesIn(env)); // They may be in the project's .env.
  const [only, another] = Object.values(agents);
  const own = agent === undefined ? !another && only : Object.hasOwn(agents, agent) && agents[agent];
  return {
    ...(own ? withAgentDefaults(own, options) : options),
    executor: "temporal",
    temporal: { ...temporalOptionsOf(project), agent, environment: own ? workerEnvironmentOf(own) : undefined },
    providers,
    prices: project.spec.prices,
    redactEnv: [...patterns, ...(options.redactEnv ?? [])],
  };
}
