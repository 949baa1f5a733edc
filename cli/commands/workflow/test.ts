import { basename, dirname, resolve } from "node:path";
import type { Command } from "commander";
import { abortOnSignals } from "../../../guest/process/index.js";
import { EXIT, messageOf, oneLine, plural, UserError } from "../../../guest/support/index.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun } from "../../support/command.js";
import { print, printJson } from "../../support/print.js";
import { scaffold } from "../../support/scaffold.js";
import type { TestResult } from "../../workflows/testing/run-test.js";
import type { WorkflowTest } from "../../workflows/testing/test-file.js";

export function addTestCommand(workflow: Command): void {
  onRun(
    workflow
      .command("test [path...]")
      .description("rehearse workflows with the *.test.yml files beside them; no model is called")
      .option("--junit <file>", "also write a JUnit report")
      .option("--allow-shell", "let a shell() that has no answer run, in the test's scratch folder"),
    "workflow test workflows --junit report.xml",
    (options: TestOptions, paths: string[]) => test(paths, options),
  );
}

interface TestOptions extends GlobalOptions {
  junit?: string;
  allowShell?: boolean;
}

function resultText({ file, name, passed, problems, warnings }: TestResult): string {
  const notes = [...problems, ...warnings.map((text) => `warning: ${text}`)].map((text) =>
    text.replace(/^/gm, "        "),
  );
  return [`${passed ? "passed" : "FAILED"}  ${file}: ${oneLine(name)}`, ...notes].join("\n");
}

async function test(paths: string[], options: TestOptions): Promise<void> {
  const { findTestFiles, readTests } = await import("../../workflows/testing/test-file.js");
  const { runTest } = await import("../../workflows/testing/run-test.js");
  const { signal } = abortOnSignals();
  const results: TestResult[] = [];
  const take = (result: TestResult): void => {
    results.push(result);
    if (!options.json) print(resultText(result));
  };
  for (const file of findTestFiles(paths)) {
    let tests: WorkflowTest[] = [];
    try {
      tests = readTests(file);
    } catch (error) {
      take({ file, name: "reading it", passed: false, problems: [messageOf(error)], warnings: [], durationMs: 0 });
    }
    for (const one of tests) {
      take(await runTest(file, one, { allowShell: options.allowShell }, signal));
      if (signal.aborted) throw new UserError("the tests were stopped", EXIT.failed);
    }
  }
  if (options.junit) {
    const { junitReport } = await import("../../workflows/testing/junit.js");
    const path = resolve(options.junit);
    scaffold(dirname(path), { [basename(path)]: junitReport(results) }, true);
  }
  const failed = results.filter(({ passed }) => !passed).length;
  if (options.json) printJson({ passed: results.length - failed, failed, tests: results });
  if (failed > 0) throw new UserError(`${failed} of ${plural(results.length, "test")} failed`, EXIT.failed);
  if (!options.json) print(`${plural(results.length, "test")} passed.`);
}
