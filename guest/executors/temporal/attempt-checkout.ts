import { join, posix } from "node:path";
import {
  buildWorktree,
  type Checkout,
  CodeStore,
  claimFromPool,
  foldersIn,
  makeBare,
  setUpNameOf,
  type WorktreeSpec,
} from "../../code/index.js";
import { currentPaths, type SandboxSettings } from "../../support/index.js";
import { mountedCheckout } from "../container/mounted-checkout.js";
import type { ContainerStart } from "../container/protocol.js";
import { importInto, type PinnedCopy } from "./pinned.js";
import type { PinnedWorkspace, RemoteCall } from "./protocol.js";

/** Builds the checkout of one attempt on a worker. All that it makes is below `dir`, or in a pool. */
export class AttemptCheckout {
  /** This gets the objects that the attempt adds. */
  readonly gained: CodeStore;
  private readonly sent: CodeStore;
  private readonly worktree: WorktreeSpec;
  private readonly alternates: string[];

  constructor(
    private readonly call: RemoteCall,
    private readonly pinned: PinnedWorkspace,
    copy: PinnedCopy,
    private readonly sandbox: SandboxSettings,
    private readonly dir: string,
  ) {
    this.gained = new CodeStore(join(dir, "gained")).make();
    this.sent = new CodeStore(join(dir, "sent"));
    this.worktree = call.worktree ?? { base: pinned.commit, rebuildCommands: [] };
    this.alternates = [copy.store.objects, this.sent.objects];
  }

  async receive(): Promise<this> {
    await importInto(this.sent, this.pinned.commit, this.call.objects ?? {});
    return this;
  }

  /** Resolves to the name of the set-up that its base needs, if the agent has any. */
  async setUpName(): Promise<string | undefined> {
    const { setUpCommand } = this.sandbox.source ?? {};
    if (!setUpCommand) return undefined;
    const git = this.gained.under(await makeBare(join(this.dir, "repository"), this.pinned.commit), this.alternates);
    return setUpNameOf(git, [this.worktree.base], setUpCommand);
  }

  /** `start` is given in a container that is the attempt's own. */
  async build(start: ContainerStart | undefined, signal: AbortSignal): Promise<Checkout> {
    const { sandbox, worktree, alternates, gained: store } = this;
    const { pin, prefix } = this.pinned;
    const { target = ".", pool, setUpCommand } = sandbox.source ?? {};
    const spec = { pin: { ...pin, commit: worktree.base }, alternates, signal };
    if (start) {
      const top = posix.resolve(currentPaths().workspace, target);
      return mountedCheckout(start, sandbox, { top, prefix, store }, spec, worktree);
    }
    const [link, name] = [join(this.dir, "checkout"), await this.setUpName()];
    if (pool) await claimFromPool(pool, link);
    const setUp = setUpCommand && name ? { ...setUpCommand, name } : undefined;
    return buildWorktree(foldersIn(link), store, { ...spec, setUp }, worktree, prefix);
  }
}
