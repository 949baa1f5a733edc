import * as z from "zod";
import { loadValue, type RunState, worktreesOf } from "../../journal/index.js";

const outcome = z.object({ commit: z.string(), from: z.array(z.string()).default([]) });

/** Says whether a run's worktrees hold work that it has not published, by itself or merged with other changes. */
export function holdsUnpublished(runDir: string, run: RunState): boolean {
  const published = new Set<string>();
  for (const { description, result } of run.calls.toReversed()) {
    if (!result?.value || !["publish", "merge"].includes(description.kind)) continue;
    const { data } = outcome.safeParse(loadValue(runDir, result.value));
    if (result.details?.published) published.add(result.details.published);
    if (data && (description.kind === "publish" || published.has(data.commit)))
      for (const commit of [data.commit, ...data.from]) published.add(commit);
  }
  // Ignored files, such as a build, can be made again.
  return worktreesOf(run).some(
    ({ changes, kept = {} }) =>
      (changes && !published.has(changes.head)) || Object.keys(kept).some((branch) => !branch.endsWith("-ignored")),
  );
}
