import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { FILE_NAMES, findComposeFile } from "../../daemon/compose/find.js";
import { isBuiltIn, present } from "../../guest/support/index.js";
import type { RunOptions } from "../../guest/workflow/index.js";
import { warn } from "../support/print.js";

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

/** Adds what a compose file lends to a run on the host: `file`, else the one in this folder or beside the workflow. */
export async function withComposeFile(options: RunOptions, workflow: string, file?: string): Promise<RunOptions> {
  const dir = [process.cwd(), dirname(workflow)].find((one) => FILE_NAMES.some((name) => existsSync(join(one, name))));
  if (!file && !dir) return options;
  const { readLent } = await import("../../daemon/compose/lent.js");
  const found = findComposeFile(file, file ? undefined : dir);
  let { providers, prices, redact_env: patterns } = readLent(found);
  // The project may be the very thing under review, so it chooses no program unless it is asked to.
  if (!file && isBuiltIn(workflow) && Object.values(providers ?? {}).some(({ command, args }) => command || args)) {
    warn(`the providers of ${found} name programs, so a built-in workflow takes them only with -f`);
    providers = undefined;
  }
  const redactEnv = patterns ? [...patterns, ...(options.redactEnv ?? [])] : options.redactEnv;
  return present({ ...options, providers, prices, redactEnv });
}
