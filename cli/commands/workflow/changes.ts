import { type Command, Option } from "commander";
import { describeChange, findRepository, patchOf } from "../../../guest/code/index.js";
import { hasEnded, isOwnChange, secretsFor } from "../../../guest/journal/index.js";
import { oneLine, type Secrets, UserError, visible } from "../../../guest/support/index.js";
import { bundleOf, changeOfCall, fetchRun, markFetched, type RunChange, withRunCode } from "../../runs/changes.js";
import { dismissFinding } from "../../runs/dismiss.js";
import { findCall, RunHandle } from "../../runs/run-handle.js";
import { type GlobalOptions, onRun } from "../../support/command.js";
import { print, printJson, table, tell } from "../../support/print.js";

export function addChangeCommands(workflow: Command): void {
  onRun(
    workflow
      .command("diff <run-id> [call]")
      .description("print what a run changed, in its workspace and its worktrees, or what one call did"),
    "workflow diff run_1f0c a3",
    (options: GlobalOptions, runId: string, call?: string) => showDiff(runId, call, options),
  );
  onRun(
    workflow
      .command("fetch <run-id>")
      .description("make a run's changes, and all else that its worktrees kept, branches of this repository")
      .addOption(new Option("--bundle", "print them as a git bundle, for --host").hideHelp()),
    "workflow fetch run_1f0c",
    async (options: GlobalOptions & { bundle?: boolean }, runId: string) => {
      if (!options.bundle) return fetchBranches(runId, options);
      const handle = RunHandle.find(runId);
      process.stdout.write(await bundleOf(handle.location, await handle.read()));
    },
  );
  onRun(
    workflow
      .command("dismiss <run-id> <finding>")
      .description("leave one of a review's findings out of all later ones")
      .option("--undo", "report it again"),
    "workflow dismiss run_1f0c 9c41d2e0",
    async ({ json, undo }: GlobalOptions & { undo?: boolean }, runId: string, name: string) => {
      const handle = RunHandle.find(runId);
      const { id, summary } = await dismissFinding(handle.location, await handle.read(), name, undo);
      if (json) printJson(undo ? { restored: id } : { dismissed: id });
      else print(`${undo ? "Restored" : "Dismissed"} ${id}: ${oneLine(summary)}`);
    },
  );
}

async function showDiff(runId: string, name: string | undefined, options: GlobalOptions): Promise<void> {
  const handle = RunHandle.find(runId);
  const run = await handle.read();
  const call = name === undefined ? undefined : findCall(run, name);
  const secretsIn = (text: Buffer | string): Secrets => secretsFor(handle.location.dir, run, text);
  await withRunCode(handle.location, run, async (code) => {
    const own = call && (await changeOfCall(code, run, call));
    const shown: (Pick<RunChange, "base" | "commit"> & Partial<RunChange>)[] = call
      ? [own ?? []].flat()
      : code.changes.filter(({ isKept }) => !isKept);
    if (options.json) {
      const changes = [];
      for (const { base, commit, branch = "", ...about } of shown)
        changes.push({ ...about, ...(await describeChange(code.git, base, commit, branch)) });
      return printJson({
        changes: secretsIn(JSON.stringify(changes)).maskValue(changes),
        kept: code.changes.filter(({ isKept }) => isKept).map(({ branch }) => branch),
      });
    }
    for (const { base, commit, branch, label } of shown) {
      if (shown.length > 1) print(secretsIn(`${branch}`).mask(`# ${branch}: ${oneLine(label ?? "")}`));
      // A file or a pipe gets every byte, so that `git apply` can take it.
      const whole = await patchOf(code.git, base, commit, ...(process.stdout.isTTY ? [] : ["--binary"]));
      const patch = secretsIn(whole).maskBytes(whole);
      if (!patch.equals(whole)) tell('Secrets in this diff are masked. "workflow fetch" gives the files as they are.');
      process.stdout.write(process.stdout.isTTY ? visible(patch.toString()) : patch);
    }
    const isOutsideGit = run.snapshots.some((one) => isOwnChange(one) && one.tree.startsWith("listing-"));
    if (shown.length === 0)
      tell(isOutsideGit ? "It changed files outside git, of which no content is kept." : "It changed nothing.");
    for (const { branch } of code.changes.filter(({ isKept }) => isKept && !call))
      tell(`Also kept, for "workflow fetch": ${branch}`);
  });
}

async function fetchBranches(runId: string, options: GlobalOptions): Promise<void> {
  const handle = RunHandle.find(runId);
  const run = await handle.read();
  const repository = await findRepository(process.cwd());
  if (!repository) throw new UserError(`${process.cwd()} is in no git repository. "workflow diff" prints the changes`);
  const branches = await fetchRun(handle.location, run, repository);
  if (hasEnded(run)) await markFetched(handle.location);
  if (options.json) printJson({ branches });
  else if (branches.length === 0) print(`${handle.runId} changed nothing.`);
  else
    print(
      table(branches, {
        BRANCH: ({ branch }) => branch,
        COMMIT: ({ commit }) => commit.slice(0, 12),
        STATUS: ({ status }) => (status === "kept" ? "left as it is: it has been moved" : status),
      }),
    );
}
