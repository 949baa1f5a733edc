import * as z from "zod";
import { objectName } from "../../journal/index.js";
import type { Json } from "../../support/index.js";
import type { Recorder } from "../recorder.js";
import type { CommitMove, Dependency } from "../resume/rules.js";
import { fromWorkspace } from "../resume/timeline.js";
import type { CodeRecord } from "../snapshots/code-record.js";
import { pathsBetween } from "../snapshots/tracked-workspace.js";
import type { WorktreeServices } from "./worktree.js";
import { Worktree } from "./worktree.js";

const reference = z.object({ id: z.string(), base: objectName, isScratch: z.boolean().optional() });

/** A run's worktrees. */
export class Worktrees {
  private readonly byId = new Map<string, Worktree>();
  private readonly dependencies = new Map<string | undefined, Promise<Dependency>>();

  constructor(private readonly run: WorktreeServices & { code: CodeRecord; recorder: Recorder }) {}

  /** `given` is what a `worktree` call resolved to. */
  named(given: Json): Worktree {
    const parsed = reference.parse(given);
    const worktree = this.byId.get(parsed.id) ?? new Worktree(parsed, this.run);
    this.byId.set(parsed.id, worktree);
    return worktree;
  }

  /** Resolves to the dependency of a call that is about a commit, and not about the workspace's files. */
  dependencyOn(head: string | undefined): Promise<Dependency> {
    if (!this.dependencies.has(head)) this.dependencies.set(head, this.compare(head));
    return this.dependencies.get(head) as Promise<Dependency>;
  }

  private async compare(head: string | undefined): Promise<Dependency> {
    const { workspace, snapshots } = this.run.code;
    const bases = this.run.recorder.run.carried.flatMap(({ result }) =>
      result && "base" in result.effect ? result.effect.base : [],
    );
    const moved = new Map<string, CommitMove>();
    for (const base of new Set(bases)) {
      if (base === head) continue;
      const paths = head ? await pathsBetween(workspace, base, head) : undefined;
      const from = snapshots.findLastIndex(({ commit }) => commit === base);
      const byRun =
        from !== -1 &&
        snapshots.some((one, at) => at > from && one.by === "run" && one.commit !== snapshots[at - 1]?.commit);
      moved.set(base, { paths: fromWorkspace(paths, workspace), byRun });
    }
    return { kind: "commit", head, moved };
  }
}
