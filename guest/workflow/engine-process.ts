// The engine as a process of its own. It reads a `RunRequest` from standard input.
// With `--events`, it also writes each journal event to descriptor 3, and aborts when the other end of that closes.

import { Socket } from "node:net";
import { json } from "node:stream/consumers";
import type { JournalEvent } from "../journal/events.js";
import { jsonLine } from "../support/lines.js";
import { failureOf } from "./faults.js";
import type { RunRequest } from "./request.js";
import { planOf } from "./resume-plan.js";
import { runWorkflow } from "./run.js";
import { abortOnSignals } from "./signals.js";

process.stderr.on("error", () => {}); // Whoever detached it has gone.
const controller = abortOnSignals();
// A socket, since writes to standard output block: a caller that is busy must not stall the run.
const channel = process.argv.includes("--events") ? new Socket({ fd: 3 }) : undefined;
const callerDied = (): void => controller.abort("the process that started the run has ended");
channel?.on("end", callerDied).on("error", callerDied).resume();
const send = (event: JournalEvent): void => void (channel?.writable && channel.write(jsonLine(event)));

async function run(): Promise<void> {
  const request = (await json(process.stdin)) as RunRequest;
  const { run } = await runWorkflow(request, { signal: controller.signal, onEvent: send });
  if (request.resume?.dryRun) {
    process.stdout.write(jsonLine(planOf(run)));
  } else if (run.status !== "completed") {
    if (!channel) process.stderr.write(`${run.error?.message}\n`);
    process.exitCode = 1;
  }
}

function refuse(refusal: unknown): void {
  const error = failureOf(refusal);
  if (channel) send({ type: "run_ended", status: "failed", error, n: 1, at: Date.now() });
  else process.stderr.write(`${error.message}\n`);
  process.exitCode = 2;
}

void run()
  .catch(refuse)
  .then(() => channel?.destroySoon());
