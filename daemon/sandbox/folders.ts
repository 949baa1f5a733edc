import { existsSync, realpathSync } from "node:fs";
import { cp, lstat, mkdir, rename } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { isInside, UserError } from "../../guest/support/index.js";
import type { Definition } from "../compose/deployment.js";
import type { WorkspaceSpec } from "../compose/equipment.js";
import { removeFolder } from "../support/folders.js";
import type { Home } from "../support/home.js";
import { clone } from "../workspaces/fetch-source.js";
import type { SandboxSpec } from "./driver.js";

/** The folder that a `file` workspace is copied from. */
export function workspaceSource({ file }: Definition, { path = "." }: WorkspaceSpec): string {
  const source = resolve(dirname(file), path);
  if (!existsSync(source)) throw new UserError(`the workspace ${source} does not exist`);
  if (!isInside(realpathSync(dirname(file)), realpathSync(source)))
    throw new UserError(`the workspace ${source} is a link that leads out of the project's folder`);
  return realpathSync(source);
}

/** Makes a sandbox's folders, and returns whether it is a new one. Once a guest has had them, nothing is made inside. */
export async function makeFolders(
  home: Home,
  definition: Definition,
  spec: SandboxSpec,
  signal?: AbortSignal,
): Promise<boolean> {
  const { workspace, data, runs } = spec.dirs;
  await mkdir(runs, { recursive: true });
  if (existsSync(data)) return false;

  await removeFolder(workspace); // What a crash left half made.
  await mkdir(workspace, { recursive: true });
  const source = definition.spec.agents[spec.agent]?.workspace;
  if (source?.provider === "git") await clone(source, dirname(definition.file), join(workspace, source.target), signal);
  else if (source) await copyWorkspace(home, definition, source, join(workspace, source.target));

  await mkdir(spec.dirs.home, { recursive: true });
  for (const name of ["state/workflows/runs", "runtime", "logs", "home"])
    await mkdir(join(`${data}.partial`, name), { recursive: true });
  await rename(`${data}.partial`, data);
  return true;
}

async function copyWorkspace(
  home: Home,
  definition: Definition,
  workspace: WorkspaceSpec,
  target: string,
): Promise<void> {
  const source = workspaceSource(definition, workspace);
  const dotenv = join(dirname(definition.file), ".env");
  const withKeys = [home.path, dotenv, ...definition.envFiles].filter(existsSync).map((path) => realpathSync(path));
  const filter = async (path: string): Promise<boolean> => {
    const stats = await lstat(path);
    return !withKeys.includes(path) && (stats.isFile() || stats.isDirectory() || stats.isSymbolicLink());
  };
  const to = (await lstat(source)).isDirectory() ? target : join(target, basename(source));
  await cp(source, to, { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter });
}
