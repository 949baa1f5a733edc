import { imageOf } from "../compose/agent-image.js";
import { agentOf } from "../compose/deployment.js";
import type { Workspaces } from "../workspaces/workspaces.js";
import type { Driver } from "./driver.js";
import type { SandboxFolders } from "./folders.js";
import type { SandboxRequest } from "./lease.js";

/** Returns the set-up that a sandbox's workspace has now, if its driver makes images of set-ups. */
export function notedSetUpOf(
  workspaces: Workspaces,
  { id, setUp }: SandboxRequest,
  { setUpImages }: Driver,
): string | undefined {
  return setUp && setUpImages && workspaces.noteOf(id)?.now.setUp;
}

/** Resolves to the set-up whose image a sandbox starts from, if its workspace is there already. */
export async function setUpImageFor(
  workspaces: Workspaces,
  folders: SandboxFolders,
  request: SandboxRequest,
  driver: Driver,
  willFollow: boolean,
): Promise<string | undefined> {
  const { id, deployment, agent } = request;
  const origin = workspaces.noteOf(id)?.now;
  if (!origin || !request.setUp || !driver.setUpImages) return undefined;
  const where = { project: deployment.name, image: imageOf(agentOf(deployment, agent), deployment.settings) };
  if (!willFollow) return (await folders.originFor({ ...request, origin }, driver, where)).setUp;
  // Set-up is not run for code that is about to be left, on which it may no longer work.
  const { setUp } = origin;
  return setUp && (await driver.setUpImages.has({ project: deployment.name, agent, setUp })) ? setUp : undefined;
}
