import { existsSync } from "node:fs";
import { basename, dirname } from "node:path";
import { stringify } from "yaml";
import type { RunState } from "../../../guest/journal/index.js";
import { loadValue } from "../../../guest/journal/index.js";
import type { Json } from "../../../guest/support/index.js";
import { isObject, Secrets, UserError } from "../../../guest/support/index.js";
import type { Answer } from "../../../guest/workflow/index.js";
import { optionsOf } from "../../../guest/workflow/index.js";
import type { RunLocation } from "../../runs/locations.js";
import { RunHandle } from "../../runs/run-handle.js";
import { warn } from "../../support/print.js";
import { scaffold } from "../../support/scaffold.js";
import type { Saved } from "../save.js";
import { noteSaved, saveWorkflow } from "../save.js";
import { runTest } from "./run-test.js";
import type { WrittenTest } from "./test-file.js";
import { readTests } from "./test-file.js";
import { observe } from "./verdict.js";

/** The reply that makes a rehearsed call give `value`. */
function replyFor(kind: string, value: Json): Json {
  if (!isObject(value)) return value;
  if (kind === "shell")
    return { exitCode: value.exitCode ?? 0, stdout: value.stdout ?? "", stderr: value.stderr ?? "" };
  return kind === "tool" ? (value.value ?? null) : value;
}

function answersOf(runDir: string, { calls }: RunState): Answer[] {
  const byLabel = new Map<string, Answer[]>();
  for (const { description, result } of calls) {
    if (!result) continue;
    const label = description.label.replace(/[\\*?[\]{}]/g, "\\$&");
    const entries = byLabel.get(label) ?? [];
    byLabel.set(label, entries);
    const last = entries.at(-1);
    const reply = result.value && replyFor(description.kind, loadValue(runDir, result.value));
    if (reply !== undefined && last?.replies) {
      last.replies.push(reply);
      continue;
    }
    if (last) last.times = last.replies?.length ?? 1;
    entries.push(
      reply === undefined ? { label, fail: result.error?.message ?? "it failed" } : { label, replies: [reply] },
    );
  }
  return [...byLabel.values()]
    .flat()
    .map(({ replies, ...rest }) => (replies?.length === 1 ? { ...rest, reply: replies[0] } : { ...rest, replies }));
}

/** The text of a test that repeats a run. It is made to be committed, so secrets are masked once more. */
function testOf({ runId, dir }: RunLocation, run: RunState): string {
  const { header, status } = run;
  if (!header || (status !== "completed" && status !== "failed"))
    throw new UserError(`${runId} is ${status}: a test needs a run that completed or failed`);
  const { result, calls, failures } = observe(dir, run);
  const test: WrittenTest = {
    name: `repeats ${runId}`,
    args: header.args && loadValue(dir, header.args),
    answers: answersOf(dir, run),
    expect: { status, result, calls, failures: failures.map(({ label }) => label) },
  };
  const secrets = Secrets.in(process.env, [
    "*_KEY",
    "*_TOKEN",
    "*_SECRET",
    "*PASSWORD",
    ...(optionsOf(header).redactEnv ?? []),
  ]);
  return stringify(secrets.maskValue(test), { lineWidth: 0, aliasDuplicateObjects: false });
}

/** Saves a run's workflow, and beside it a test, under a name that no other test has. */
export async function saveWithTest(runId: string, dir: string, name?: string): Promise<Saved> {
  const handle = RunHandle.find(runId);
  const text = testOf(handle.location, await handle.read());
  const saved = await saveWorkflow(runId, dir, name);
  const stem = saved.workflowPath.replace(/(\.workflow)?\.\w+$/, "");
  let testPath = `${stem}.test.yml`;
  for (let count = 2; existsSync(testPath); count++) testPath = `${stem}.${count}.test.yml`;
  scaffold(dirname(testPath), { [basename(testPath)]: text });
  noteSaved(handle.location, [testPath]);
  for (const test of readTests(testPath)) {
    const { problems } = await runTest(testPath, test, {});
    if (problems.length > 0) warn(`the test does not pass as it is, so edit it:\n${problems.join("\n")}`);
  }
  return { ...saved, testPath };
}
