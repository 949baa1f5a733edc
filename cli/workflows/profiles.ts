import { existsSync } from "node:fs";
import { join } from "node:path";
import { FILE_NAMES, findComposeFile } from "../../daemon/compose/find.js";
import type { RunOptions } from "../../guest/workflow/index.js";

/**
 * Adds the agents of a compose file, which is `file` or the one in `dir`, as profiles. If the options name profiles
 * already, only those are allowed.
 */
export async function withProjectProfiles(options: RunOptions, dir: string, file?: string): Promise<RunOptions> {
  const found = file ?? FILE_NAMES.map((name) => join(dir, name)).find(existsSync);
  if (!found) return options;
  const { loadProject } = await import("../../daemon/projects/load.js");
  const { profilesOf } = await import("../../daemon/compose/deployment.js");
  const { spec } = (await loadProject(findComposeFile(found))).project;
  const project = profilesOf(spec);
  const allowed = Object.entries(options.agentProfiles ?? project).map(([name, own]) => {
    const declared = project[name];
    // A model is a name of one provider, and means nothing to another.
    const model = own.provider && own.provider !== declared?.provider ? undefined : declared?.model;
    return [name, { ...declared, model, ...own }];
  });
  return { ...options, providers: options.providers ?? spec.providers, agentProfiles: Object.fromEntries(allowed) };
}

/** On the host, `--file` lends a run the compose file's `providers` and `redact_env`. */
export async function withComposeFile(options: RunOptions, file: string | undefined): Promise<RunOptions> {
  if (!file) return options;
  const { loadProject } = await import("../../daemon/projects/load.js");
  const { providers, redact_env: patterns = [] } = (await loadProject(findComposeFile(file))).project.spec;
  return { ...options, providers, redactEnv: [...patterns, ...(options.redactEnv ?? [])] };
}
