import { existsSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import {
  Checkout,
  type CheckoutSpec,
  type CodeStore,
  objectFoldersOf,
  repositoryAt,
  runSetUp,
  type WorktreeSpec,
} from "../../code/index.js";
import { currentPaths, type SandboxSettings } from "../../support/index.js";
import { type ContainerStart, SET_UP_ENDED } from "./protocol.js";

/** Builds a worktree at `top` in a container that is its own, or goes on in the files that an earlier container left there. */
export async function mountedCheckout(
  { commit, setUp: command }: ContainerStart,
  { source, servicesId }: SandboxSettings,
  { top, prefix, store }: { top: string; prefix: string; store: CodeStore },
  given: CheckoutSpec,
  worktree: WorktreeSpec,
): Promise<Checkout> {
  const { workspace, runtimeRoot } = currentPaths();
  const folders = { dir: join(runtimeRoot, "checkout"), top };
  const isSource = source !== undefined && posix.resolve(workspace, source.target) === top;
  const setUp = command && isSource ? { command, name: "" } : given.setUp;
  // The checkout that is there leans on the daemon's mirror.
  const mirrors = isSource ? objectFoldersOf(repositoryAt(top)).slice(1) : [];
  const alternates = [...new Set([...given.alternates, ...mirrors])];
  const spec = { ...given, alternates, setUp, layer: isSource ? source.setUp : undefined };
  const afterSetUp = (): void => void process.stdout.write(SET_UP_ENDED);
  const hasServices = servicesId !== undefined;
  // This file goes with the container, as its services' data and its home do.
  const readyFile = join(tmpdir(), "agent-compose-worktree");
  if (!setUp) afterSetUp();

  let checkout: Checkout;
  if (Checkout.isMadeIn(folders)) {
    checkout = await Checkout.adopt(folders, store, spec);
    const needsMore = setUp || (hasServices && worktree.rebuildCommands.length > 0);
    if (needsMore && !existsSync(readyFile)) {
      const { state } = await checkout.take();
      if (setUp) await runSetUp(setUp, top, spec.signal);
      afterSetUp();
      await checkout.bringTo(
        { ...worktree, state, rebuildCommands: hasServices ? worktree.rebuildCommands : [] },
        prefix,
        true,
      );
    } else afterSetUp();
  } else {
    checkout = await Checkout.inPlace(folders, store, spec, isSource ? commit : undefined, afterSetUp);
    await checkout.bringTo(worktree, prefix, hasServices);
  }
  writeFileSync(readyFile, "");
  return checkout;
}
