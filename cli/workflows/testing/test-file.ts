// A `*.test.yml` file. `docs/testing.md` describes it.

import { existsSync, readdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import * as z from "zod";
import type { Json } from "../../../guest/support/index.js";
import { isFile, isObject, MB, readText, UserError } from "../../../guest/support/index.js";
import { answerList, textFiles } from "../../../guest/workflow/index.js";
import { readCheckedYaml } from "../../../guest/yaml/index.js";
import { warn } from "../../support/print.js";

const MAX_BYTES = 32 * MB;
const TEST_FILE = /\.test\.ya?ml$/i;
const ENDINGS = ["", ".workflow"].flatMap((kind) => [".js", ".ts", ".mjs", ".cjs", ".json"].map((one) => kind + one));

const json = z.custom<Json>().optional();
const labels = z.union([z.int().min(0), z.array(z.coerce.string())], "must be a list of labels, or their number");

const expectation = z.strictObject({
  status: z.enum(["completed", "failed"], "must be completed or failed").optional(),
  result: json,
  result_includes: json,
  error: z.string().optional(),
  calls: labels.optional(),
  failures: labels.optional(),
});

const oneTest = z.strictObject({
  name: z.coerce.string().optional(),
  workflow: z.string().optional(),
  args: json,
  files: textFiles.optional(),
  answers: answerList.optional(),
  expect: expectation.optional(),
});

const testList = z.array(oneTest, "must be a list").min(1, "must not be empty");
const suite = oneTest.omit({ name: true, expect: true }).extend({ tests: testList });

export type Expectation = z.output<typeof expectation>;
export type WrittenTest = z.output<typeof oneTest>;
export type WorkflowTest = WrittenTest & { name: string; workflow: string };

/** `review.test.yml` and `review.empty.test.yml` both test `review.js`. */
function workflowBeside(file: string): string | undefined {
  const stem = file.replace(TEST_FILE, "");
  return [stem, stem.replace(/\.[^./]+$/, "")].flatMap((one) => ENDINGS.map((ending) => one + ending)).find(isFile);
}

export function readTests(file: string): WorkflowTest[] {
  const read = readCheckedYaml<WrittenTest | WrittenTest[] | z.output<typeof suite>>(
    file,
    "the test file",
    (value) => (Array.isArray(value) ? testList : isObject(value) && "tests" in value ? suite : oneTest),
    MAX_BYTES,
  );
  const tests = "tests" in read ? read.tests.map((one) => ({ ...read, tests: undefined, ...one })) : [read].flat();
  return tests.map((one, index) => {
    const beside = one.workflow === undefined ? workflowBeside(file) : resolve(dirname(file), one.workflow);
    const named = beside && isFile(beside) ? resolve(beside) : one.workflow;
    if (!named) throw new UserError(`${file}: no workflow of that name is beside it, so name one with "workflow:"`);
    return { ...one, name: one.name ?? `test ${index + 1}`, workflow: named };
  });
}

function below(dir: string): string[] {
  return readdirSync(dir, { withFileTypes: true }).flatMap((entry) => {
    const path = join(dir, entry.name);
    if (entry.isDirectory()) return ["node_modules", ".git"].includes(entry.name) ? [] : below(path);
    if (!TEST_FILE.test(path)) return [];
    // Other tools have such files too, as in docker-compose.test.yml.
    if (workflowBeside(path) || /^[\s-]*(workflow|answers|expect):/m.test(readText(path, "the test file", MAX_BYTES)))
      return path;
    warn(`${path} was left out: it tests no workflow`);
    return [];
  });
}

/** The test files that a person means by folders, by test files, or by the workflows that they test. */
export function findTestFiles(paths: string[]): string[] {
  const files = (paths.length > 0 ? paths : ["."]).flatMap((path) => {
    if (!existsSync(path)) throw new UserError(`there is no file or folder ${path}`);
    if (/\.ya?ml$/i.test(path)) return path;
    const isOwn = (file: string): boolean => resolve(workflowBeside(file) ?? "") === resolve(path);
    const found = isFile(path) ? below(dirname(path)).filter(isOwn) : below(path);
    if (found.length === 0)
      throw new UserError(
        `there is no *.test.yml for ${resolve(path)}. To make one: agent-compose workflow save RUN --test`,
      );
    return found.sort();
  });
  return [...new Set(files)];
}
