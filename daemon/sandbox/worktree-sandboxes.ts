import { SET_UP_MS } from "../../guest/code/index.js";
import { type ContainerStart, SET_UP_ENDED, type WantedContainer } from "../../guest/executors/index.js";
import { agentOf, type Deployment, withAgent } from "../compose/deployment.js";
import type { Store } from "../store/store.js";
import { idOf } from "../support/ids.js";
import type { Origin } from "../workspaces/origin.js";
import { copiedWorkspaceOf } from "../workspaces/workspaces.js";
import type { Lease, SandboxRequest } from "./lease.js";
import type { Sandboxes } from "./sandboxes.js";
import { networkForChangedCode } from "./set-up-network.js";
import type { SetUps } from "./set-ups.js";
import type { SupervisorClient } from "./supervisor-client.js";

export const worktreeSandboxId = (parentId: string, key: string): string => idOf("sandbox", parentId, "worktree", key);

export interface WorktreeRequest
  extends Pick<SandboxRequest, "deployment" | "agent" | "jobId" | "signal" | "onChange">,
    Omit<WantedContainer, "socket"> {
  /** The sandbox whose run wants it. */
  parentId: string;
  /** By default it is made from what that sandbox's workspace was. */
  near?: Origin;
}

/** A running container for one worktree. */
export interface WorktreeLease extends Lease {
  start: ContainerStart;
  /** Runs the process that builds the worktree. While that runs a set-up, it can reach package registries. */
  run: SupervisorClient["run"];
}

/** Starts a worktree's sandbox. It has a fresh checkout that is near the worktree's base, and the set-up for that if one can be stored. */
export async function acquireWorktree(
  { store, sandboxes, setUps }: { store: Store; sandboxes: Sandboxes; setUps: SetUps },
  { parentId, key, base, changesSetUp, near = sandboxes.workspaces.noteOf(parentId)?.now, ...given }: WorktreeRequest,
): Promise<WorktreeLease> {
  const { deployment, agent } = given;
  const { workspaces } = sandboxes;
  const id = worktreeSandboxId(parentId, key);
  const own = workspaces.noteOf(id)?.now;
  const origin = own ?? (near && (await originNear(sandboxes, deployment.name, near, base)));
  const { setup } = copiedWorkspaceOf(deployment, agent) ?? {};
  const setUp = (own ? own.setUp === undefined : changesSetUp && origin?.pin.commit !== base) ? setup : undefined;
  let isFresh = false;
  const lease = await setUps.acquire({
    ...{ ...given, id, parentId, origin, policy: "new", title: "worktree", keepsRunning: true },
    onChange(what, message) {
      isFresh ||= what === "created" || what === "resumed";
      given.onChange?.(what, message);
    },
    deployment: setUp ? withoutSetUp(deployment, agent) : deployment,
    isUnpooled: setUp !== undefined,
  });
  if (setUp && isFresh) await setUps.openRegistries(lease, deployment, agent, given.signal);
  const narrow = (): void => store.sandboxes.setSetUpHosts(id, undefined);
  return {
    ...lease,
    start: { commit: origin?.pin.commit, setUp },
    async run(commandId, command, { onText, signal }) {
      const timer = setUp ? setTimeout(narrow, SET_UP_MS) : undefined;
      try {
        return await lease.supervisor.run(commandId, command, {
          signal,
          onText(stream, text) {
            if (text.includes(SET_UP_ENDED)) narrow();
            onText(stream, text.replaceAll(SET_UP_ENDED, ""));
          },
        });
      } finally {
        clearTimeout(timer);
      }
    },
  };
}

/** Resolves to the base itself if it is the source's own, and else to the commit that the workspace was made from. */
async function originNear({ workspaces }: Sandboxes, project: string, near: Origin, base: string): Promise<Origin> {
  const { pin, space, hasLfs, mirror } = near;
  // The mirror has submodules and LFS files only for the commits that workspaces were made from.
  const canBeOther = space && base !== pin.commit && !hasLfs && Object.keys(pin.nested).length === 0;
  const args = ["for-each-ref", "--count=1", `--contains=${base}`, `${space}/`];
  const isSources = canBeOther && (await workspaces.mirror(project, mirror).git.maybe(args));
  return { ...near, pin: { ...pin, commit: isSources ? base : pin.commit, tree: undefined, branch: undefined } };
}

function withoutSetUp(deployment: Deployment, name: string): Deployment {
  const own = agentOf(deployment, name);
  const workspace = own.workspace && { ...own.workspace, setup: undefined };
  return withAgent(deployment, name, { ...own, workspace, network: networkForChangedCode(own) });
}
