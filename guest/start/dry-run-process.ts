// Works out a resume's dry run in a sandbox. It reads a `RunRequest`, and prints a `ResumePlan`.

import { json } from "node:stream/consumers";
import { FORMATS } from "../dialects/formats.js";
import { EXIT, jsonLine, messageOf, prepareNode } from "../support/index.js";
import { planResume } from "../workflow/dry-run.js";
import type { RunRequest } from "../workflow/request.js";

prepareNode();
try {
  process.stdout.write(jsonLine(await planResume((await json(process.stdin)) as RunRequest, FORMATS)));
} catch (error) {
  process.stderr.write(`${messageOf(error)}\n`);
  process.exitCode = EXIT.usage;
}
