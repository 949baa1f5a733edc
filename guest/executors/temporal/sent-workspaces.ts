import { type Snapshots, submodulesOf } from "../../code/index.js";
import type { RunHeader } from "../../journal/events.js";
import { pinWorkspace } from "./pinned.js";
import type { SharedStore } from "./shared-store.js";

export interface SentWorkspace {
  /** Its name in the shared store. */
  name: string;
  /** This is absent outside git. */
  commit?: string;
}

/** Workers get the commit at which the run began. A base with other submodules is sent whole, since its objects do not hold those. */
export class SentWorkspaces {
  private readonly byBase = new Map<string | undefined, Promise<SentWorkspace>>();
  private readonly bySubmodules = new Map<string, Promise<SentWorkspace>>();

  constructor(
    private readonly run: { header: RunHeader; snapshots?: Snapshots; prefix: string },
    private readonly store: SharedStore,
  ) {}

  for(base: string | undefined = this.run.header.code?.commit): Promise<SentWorkspace> {
    const found = this.byBase.get(base) ?? this.find(base);
    this.byBase.set(base, found);
    return found;
  }

  private async find(commit: string | undefined): Promise<SentWorkspace> {
    const { snapshots } = this.run;
    const submodules = snapshots && commit ? JSON.stringify([...(await submodulesOf(snapshots.git, commit))]) : "";
    const sent = this.bySubmodules.get(submodules) ?? this.send(commit);
    this.bySubmodules.set(submodules, sent);
    return sent;
  }

  private async send(commit: string | undefined): Promise<SentWorkspace> {
    const { header, snapshots, prefix } = this.run;
    const pinned = snapshots && commit ? await pinWorkspace(snapshots, commit, prefix, this.store) : null;
    // The run's id keeps an older run's copy from passing for this one in a store that is not shared.
    const name = await this.store.put(Buffer.from(JSON.stringify({ pinned, runId: header.runId })));
    return { name, commit: pinned?.commit };
  }
}
