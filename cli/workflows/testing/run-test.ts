import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Git } from "../../../guest/code/index.js";
import { unlinkFromHome } from "../../../guest/journal/index.js";
import { runEngine } from "../../../guest/start/index.js";
import { MINUTE, messageOf, writeFiles } from "../../../guest/support/index.js";
import type { RunOptions } from "../../../guest/workflow/index.js";
import { newRunId } from "../../../guest/workflow/index.js";
import { withComposeFile, withProjectProfiles } from "../profiles.js";
import { findWorkflow } from "../target.js";
import type { WorkflowTest } from "./test-file.js";
import { differences, observe } from "./verdict.js";

const TIME_LIMIT_MS = 2 * MINUTE;

export interface TestResult {
  file: string;
  name: string;
  passed: boolean;
  problems: string[];
  warnings: string[];
  durationMs: number;
}

/** A repository, since worktrees and reviews need one. */
async function makeWorkspace(dir: string, files: Record<string, string>): Promise<void> {
  mkdirSync(dir);
  writeFiles(dir, files);
  const git = new Git(dir, { settings: ["user.name=test", "user.email=test@example.invalid"] });
  await git.run(["init", "--quiet", "--initial-branch=main", "--template="]);
  await git.run(["add", "--all"]);
  await git.run(["commit", "--quiet", "--allow-empty", "-m", "Start"]);
}

/** Rehearses in a scratch folder, so that a test changes nothing of the project and leaves no run behind. */
export async function runTest(
  file: string,
  test: WorkflowTest,
  given: RunOptions,
  signal?: AbortSignal,
): Promise<TestResult> {
  const startedAt = Date.now();
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "agent-compose-test-")));
  const [runId, workspace, projectDir] = [newRunId(), join(scratch, "workspace"), process.cwd()];
  const warnings: string[] = [];
  let problems: string[];
  try {
    await makeWorkspace(workspace, test.files ?? {});
    const target = await findWorkflow(test.workflow, projectDir, given);
    const lent = await withComposeFile(given, target.file);
    const options: RunOptions = {
      ...(target.dialect === "spec" ? await withProjectProfiles(lent, projectDir) : lent),
      ...{ mock: true, isScratch: true, answers: test.answers, projectDir, storeRoot: scratch },
    };
    const limit = AbortSignal.timeout(TIME_LIMIT_MS);
    const { run, runDir } = await runEngine(
      { runId, file: target.file, args: test.args, workspace, stateRoot: scratch, options },
      {
        signal: signal ? AbortSignal.any([signal, limit]) : limit,
        onEvent: (event) => event.type === "log" && event.level && warnings.push(event.message),
      },
    );
    problems = differences(test.expect ?? {}, observe(runDir, run));
  } catch (error) {
    problems = [messageOf(error)];
  } finally {
    unlinkFromHome(runId);
    rmSync(scratch, { recursive: true, force: true });
  }
  return {
    file,
    name: test.name,
    passed: problems.length === 0,
    problems,
    warnings,
    durationMs: Date.now() - startedAt,
  };
}
