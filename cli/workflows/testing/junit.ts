import junit, { type Builder } from "junit-report-builder";
import { oneLine, plain } from "../../../guest/support/index.js";
import type { TestResult } from "./run-test.js";

export function junitReport(results: TestResult[]): string {
  // Its types describe an ES module, and it is CommonJS.
  const report = (junit as unknown as Builder).newBuilder();
  const suites = new Map(
    [...new Set(results.map(({ file }) => file))].map((file) => [file, report.testSuite().name(file)]),
  );
  for (const { file, name, problems, durationMs } of results) {
    const entry = suites
      .get(file)
      ?.testCase()
      .className(file)
      .name(oneLine(name))
      .file(file)
      .time(durationMs / 1000);
    if (problems[0]) entry?.failure(oneLine(problems[0].split("\n", 1).join())).stacktrace(plain(problems.join("\n")));
  }
  return report.build();
}
