import * as z from "zod";
import { objectName, type RunState } from "../../journal/index.js";
import type { Json } from "../../support/index.js";
import type { Basis } from "../resume/reuse.js";
import { fromWorkspace } from "../resume/timeline.js";
import type { CodeRecord } from "../snapshots/code-record.js";
import { pathsBetween } from "../snapshots/watched.js";
import { type Surround, Worktree } from "./worktree.js";

const reference = z.object({ id: z.string(), base: objectName, isScratch: z.boolean().optional() });

/** A run's worktrees. */
export class Worktrees {
  private readonly byId = new Map<string, Worktree>();
  private readonly bases = new Map<string | undefined, Promise<Basis>>();

  constructor(
    readonly surround: Surround,
    private readonly code: CodeRecord,
    private readonly run: RunState,
  ) {}

  /** `given` is what a `worktree` call resolved to. */
  named(given: Json): Worktree {
    const terms = reference.parse(given);
    const worktree = this.byId.get(terms.id) ?? new Worktree(terms, this.surround);
    this.byId.set(terms.id, worktree);
    return worktree;
  }

  /** The script starts again. */
  forget(): void {
    this.byId.clear();
    this.bases.clear();
  }

  /** For a call that works on a commit, and not on the workspace's files. */
  basisOf(head: string | undefined): Promise<Basis> {
    if (!this.bases.has(head)) this.bases.set(head, this.compare(head));
    return this.bases.get(head) as Promise<Basis>;
  }

  private async compare(head: string | undefined): Promise<Basis> {
    const { watched, snapshots } = this.code;
    const moved = new Map<string, { paths: string[] | undefined; byRun: boolean }>();
    for (const base of new Set(this.run.carried.flatMap(({ result }) => result?.base ?? []))) {
      if (base === head) continue;
      const paths = head ? await pathsBetween(watched, base, head) : undefined;
      const from = snapshots.findLastIndex(({ commit }) => commit === base);
      const byRun =
        from !== -1 &&
        snapshots.some((one, at) => at > from && one.by === "run" && one.commit !== snapshots[at - 1]?.commit);
      moved.set(base, {
        paths: fromWorkspace(paths, { prefix: watched.prefix, isLeftOut: watched.leftOut.has }),
        byRun,
      });
    }
    return { head, moved };
  }
}
