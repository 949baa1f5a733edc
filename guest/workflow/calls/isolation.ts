import { join } from "node:path";
import type { CallRecord } from "../../journal/events.js";
import type { Executor } from "../../providers/provider.js";
import type { Json } from "../../support/json.js";
import { Checkout, git } from "../checkout.js";
import type { CallContext, RunSetting } from "./call.js";

/** Runs a call's attempts in one private checkout, which is made only once the call has a slot. */
export async function isolated(
  context: CallContext,
  setting: RunSetting,
  run: (setting: RunSetting) => Promise<Json>,
): Promise<Json> {
  const { workspace, runId } = setting.header;
  const branch = `agent-compose/${runId.replaceAll(".", "-")}/a${context.index}`;
  if (setting.executor.remote) {
    const executor: Executor = {
      remote: true,
      run: (request, hooks) => setting.executor.run({ ...request, branch }, hooks),
    };
    return run({ ...setting, executor });
  }

  let checkout: Checkout | undefined;
  const executor: Executor = {
    async run(request, hooks) {
      const dir = join(setting.stateRoot, "workflows", "worktrees", `${runId}-a${context.index}`);
      checkout ??= await Checkout.of(workspace, dir);
      return setting.executor.run({ ...request, cwd: checkout.cwd }, hooks);
    },
  };
  try {
    return await run({ ...setting, executor });
  } finally {
    // Also after a failure: the work was paid for. If this throws, the checkout stays where the error says.
    context.facts.changes = await checkout?.handBack(workspace, branch, context.description.label);
    checkout?.remove();
  }
}

/** A result is reused even when its branch has been deleted, but not in silence. */
export async function warnOfLostBranches(records: CallRecord[], { header, warn }: RunSetting): Promise<void> {
  const listed = await git(header.workspace, "for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").catch(
    () => "",
  );
  const branches = new Set(listed.split("\n"));
  for (const { key, result } of records) {
    const branch = result?.changes?.branch;
    if (branch && !branches.has(branch)) warn(`the branch ${branch} is gone: --rerun ${key} makes its changes again`);
  }
}
