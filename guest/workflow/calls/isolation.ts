import { join } from "node:path";
import { Checkout, git } from "../../code/checkout.js";
import type { Executor } from "../../executors/executor.js";
import type { CallRecord } from "../../journal/events.js";
import type { Json } from "../../support/json.js";
import type { RunContext } from "../context.js";
import type { CallContext } from "./call.js";

/** Runs a call's attempts in one private checkout, which is made only once the call has a slot. */
export async function isolated(
  context: CallContext,
  run: RunContext,
  attempts: (run: RunContext) => Promise<Json>,
): Promise<Json> {
  const { workspace, runId } = run.header;
  const branch = `agent-compose/${runId.replaceAll(".", "-")}/a${context.index}`;
  if (run.executor.remote) {
    const executor: Executor = {
      remote: true,
      run: (request, hooks) => run.executor.run({ ...request, branch }, hooks),
    };
    return attempts({ ...run, executor });
  }

  let checkout: Checkout | undefined;
  const executor: Executor = {
    async run(request, hooks) {
      const dir = join(run.stateRoot, "workflows", "worktrees", `${runId}-a${context.index}`);
      checkout ??= await Checkout.of(workspace, dir);
      return run.executor.run({ ...request, cwd: checkout.cwd }, hooks);
    },
  };
  try {
    return await attempts({ ...run, executor });
  } finally {
    // Also after a failure: the work was paid for. If this throws, the checkout stays where the error says.
    context.facts.changes = await checkout?.handBack(workspace, branch, context.description.label);
    checkout?.remove();
  }
}

/** A result is reused even when its branch has been deleted, but not in silence. */
export async function warnOfLostBranches(records: CallRecord[], { header, warn }: RunContext): Promise<void> {
  const listed = await git(header.workspace, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").catch(
    () => "",
  );
  const branches = new Set(listed.split("\n"));
  for (const { key, result } of records) {
    const branch = result?.changes?.branch;
    if (branch && !branches.has(branch)) warn(`the branch ${branch} is gone: --rerun ${key} makes its changes again`);
  }
}
