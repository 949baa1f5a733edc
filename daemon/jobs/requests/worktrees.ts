// A run's requests for its worktrees' containers. `guest/executors/container/protocol.ts` shows the whole exchange.

import { posix } from "node:path";
import * as z from "zod";
import type { ContainerLoss, WantedContainer } from "../../../guest/executors/index.js";
import { ID, objectName } from "../../../guest/journal/index.js";
import { clip, oneLine, sha256, UserError } from "../../../guest/support/index.js";
import { acquireWorktree, worktreeSandboxId } from "../../sandbox/worktree-sandboxes.js";
import { Serial } from "../../support/serial.js";
import { commandFor } from "../steps/command.js";
import { type GuestRequest, type GuestRoute, guestRoute } from "./request.js";

const KEPT_OUTPUT = 500;
const key = z.string().regex(ID);
const wanted = z.object({ key, socket: z.string().max(200), base: objectName, changesSetUp: z.boolean() });

/** One key's container is stopped before the next with that key is started. */
const turns = new Serial();

async function hold(request: GuestRequest, given: WantedContainer): Promise<ContainerLoss> {
  const { job, sandboxId: parentId, signal } = request;
  const parent = job.store.sandboxes.get(parentId);
  if (parent?.driver !== "docker" || parent.parent_id)
    throw new UserError("this sandbox cannot have worktrees' containers");
  const id = worktreeSandboxId(parentId, given.key);
  tellOfCrowding(request, id).catch(() => undefined); // It ends with the request.
  const waiting = AbortSignal.any([signal, job.signal]);
  return turns.run(id, () => runContainer(request, id, given, waiting), waiting);
}

async function tellOfCrowding({ job, signal, report }: GuestRequest, sandboxId: string): Promise<void> {
  const { sandboxLimit } = job.services;
  for (;;) {
    const { isCrowded } = sandboxLimit;
    report({ sandboxId, isCrowded });
    await job.until(() => sandboxLimit.isCrowded !== isCrowded, signal);
  }
}

/** Once the process runs, it is followed to its end, also if the engine no longer asks. */
async function runContainer(
  { job, sandboxId: parentId }: GuestRequest,
  id: string,
  { socket, ...given }: WantedContainer,
  signal: AbortSignal,
): Promise<ContainerLoss> {
  const { services, deployment, row } = job;
  const { sandboxes, sandboxLimit } = services;
  const onChange = (what: string, message?: string): void => {
    if (what === "set_up") job.log({ type: "scheduler.sandbox.set_up", sandboxId: id, message });
  };
  const request = { ...given, parentId, deployment, agent: row.agent, jobId: row.id, signal, onChange };
  try {
    for (let tries = 1, boot = ""; ; tries++) {
      const lease = await sandboxLimit.takeForWorktree(job, id, signal, () => acquireWorktree(services, request));
      boot ||= lease.supervisor.boot;
      const argv = ["node", posix.join(lease.paths.guest, "worktree.js")];
      const command = commandFor(job, lease, { argv, stdin: JSON.stringify({ ...lease.start, socket }) });
      let output = "";
      const onText = (_stream: string, text: string): void => {
        output = (output + text).slice(-KEPT_OUTPUT);
      };
      const end = await lease
        .run(sha256(socket).slice(0, 24), command, { onText })
        .catch(() => lease.supervisor.close());
      if (end?.outOfMemory) return { why: "it ran out of memory", outOfMemory: true };
      if (end?.shutDown) return { why: "it was stopped" };
      if (end)
        return { why: clip(`its process ended with code ${end.exitCode} ${oneLine(output)}`.trim(), KEPT_OUTPUT) };
      // Only the channel may have broken.
      const found = await sandboxes.rejoin(id);
      if ("why" in found) return found;
      if (found.supervisor.boot !== boot || tries === 5) return { why: "its supervisor does not answer as it should" };
    }
  } finally {
    await sandboxes.stop(id).catch(() => undefined); // The job's end tries again.
    services.wake();
  }
}

async function remove({ job, sandboxId }: GuestRequest, given: { key: string }): Promise<void> {
  const { sandboxes, wake } = job.services;
  await sandboxes.discard(worktreeSandboxId(sandboxId, given.key));
  wake();
}

export const WORKTREE_ROUTES: Record<string, GuestRoute> = {
  worktree: guestRoute(wanted, hold),
  "worktree-removal": guestRoute(z.object({ key }), remove),
};
