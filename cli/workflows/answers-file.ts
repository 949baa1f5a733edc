import { MB } from "../../guest/support/index.js";
import { answerList, type RunOptions } from "../../guest/workflow/index.js";
import { readCheckedYaml } from "../../guest/yaml/index.js";

export function readAnswers(file: string): RunOptions["answers"] {
  return readCheckedYaml(file, "the answers file", () => answerList, 2 * MB);
}
