import { hasDaemon } from "../support/index.js";
import type { RunContext } from "./context.js";
import type { Keeper } from "./memory/entries.js";
import { daemonKeeper, fileKeeper, memoryKeyOf } from "./memory/keepers.js";
import { Memory } from "./memory/memory.js";
import type { OpenRun } from "./open-run.js";
import type { RunRequest } from "./request.js";
import { CodeRecord } from "./snapshots/code-record.js";
import { CheckoutSite } from "./worktrees/site.js";
import type { Surround } from "./worktrees/worktree.js";
import { Worktrees } from "./worktrees/worktrees.js";

/** What a run's calls have of its code and its memory. `context` is asked later, since it is made of these. */
export function equipmentOf(
  { recorder, header, watched }: OpenRun,
  { stateRoot, resume }: RunRequest,
  warn: (message: string) => void,
  context: () => RunContext,
): Pick<RunContext, "code" | "worktrees" | "memory" | "pass" | "isAfresh"> {
  const code = new CodeRecord(watched, recorder, warn);
  const surround: Surround = {
    site: new CheckoutSite(watched, header, stateRoot, warn),
    runId: header.runId,
    isRemote: () => context().executor.remote === true,
    concurrency: () => context().options.concurrency,
    warn,
  };
  const openKeeper = (): Keeper =>
    hasDaemon()
      ? daemonKeeper(header.runId)
      : fileKeeper(stateRoot, memoryKeyOf(header.workspace, watched.repository), context().pass.workflow);
  const forced = new Set([...(resume?.rerun ?? []), ...(resume?.redo ?? [])]);
  return {
    code,
    worktrees: new Worktrees(surround, code, recorder.run),
    memory: new Memory(header.firstRunId, openKeeper),
    pass: { workflow: "" },
    isAfresh: (key) => resume?.afresh === true || context().options.cache === false || forced.has(key),
  };
}
