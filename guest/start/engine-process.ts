// The engine as a process of its own. It reads an `EngineOrder` from standard input.

import { Socket } from "node:net";
import { json } from "node:stream/consumers";
import type { JournalEvent } from "../journal/events.js";
import { failureOf, refusalEvent } from "../journal/faults.js";
import { loadValue } from "../journal/values.js";
import { abortOnSignals } from "../process/signals.js";
import { DEFAULT_PROVIDER, MOCK } from "../providers/registry.js";
import { SANDBOX_ENV, setting } from "../support/environment.js";
import { jsonLine } from "../support/lines.js";
import { planOf } from "../workflow/resume/plan.js";
import { runEngine } from "./engine.js";
import type { EngineOrder } from "./launch.js";
import { Conversation, replyText, TURN_SOURCE } from "./turn.js";

process.stderr.on("error", () => {}); // Whoever detached it has gone.
const controller = abortOnSignals();
const { signal } = controller;
const { turn, sendsEvents, ...request } = (await json(process.stdin)) as EngineOrder;

// A socket, since writes to standard output block: a caller that is busy must not stall the run.
const channel = sendsEvents ? new Socket({ fd: 3 }) : undefined;
const callerDied = (): void => controller.abort("the process that started the run has ended");
channel?.on("end", callerDied).on("error", callerDied).resume();
const send = (event: JournalEvent): void => void (channel?.writable && channel.write(jsonLine(event)));

async function runScript(): Promise<void> {
  const { run } = await runEngine(request, { signal, onEvent: send });
  if (request.resume?.dryRun) {
    process.stdout.write(jsonLine(planOf(run)));
  } else if (run.status !== "completed") {
    if (!channel) process.stderr.write(`${run.error?.message}\n`);
    process.exitCode = 1;
  }
}

async function runTurn({ prompt, schema }: NonNullable<typeof turn>): Promise<void> {
  const provider = setting(SANDBOX_ENV.mock) ? MOCK : (request.options.provider ?? DEFAULT_PROVIDER);
  const conversation = new Conversation(request.stateRoot, request.workspace, provider);
  // A resume keeps its args, so that a reply which came before the crash still matches.
  const args = request.resume ? undefined : conversation.argsFor(prompt, schema);
  const { run, runDir } = await runEngine({ ...request, source: TURN_SOURCE, args }, { signal, onEvent: tell });
  if (run.status === "completed" && run.result) {
    const reply = loadValue(runDir, run.result);
    conversation.add(prompt, reply);
    process.stdout.write(replyText(reply).replace(/\n?$/, "\n"));
  } else {
    process.exitCode = 1;
  }
}

function tell(event: JournalEvent): void {
  if (event.type === "call_activity" && event.activity.kind !== "message")
    console.error(`[${event.activity.kind}] ${event.activity.text}`);
  else if (event.type === "call_retrying") console.error(`[retry] ${event.error.message}`);
  else if (event.type === "run_parked")
    console.error(`[parked${event.until ? ` until ${new Date(event.until).toISOString()}` : ""}] ${event.reason}`);
}

try {
  await (turn ? runTurn(turn) : runScript());
} catch (refusal) {
  if (channel) send(refusalEvent(refusal));
  else process.stderr.write(`${failureOf(refusal).message}\n`);
  process.exitCode = 2;
}
channel?.destroySoon();
