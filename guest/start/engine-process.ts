// The engine as a process of its own. It reads an `EngineOrder` from standard input.

import { Socket } from "node:net";
import { json } from "node:stream/consumers";
import type { JournalEvent } from "../journal/events.js";
import { failureOf, refusalEvent } from "../journal/faults.js";
import { loadValue } from "../journal/values.js";
import { abortOnSignals } from "../process/signals.js";
import { DEFAULT_PROVIDER, MOCK } from "../providers/registry.js";
import { EXIT } from "../support/index.js";
import { jsonLine } from "../support/lines.js";
import { currentHost } from "../workflow/hosts/current-host.js";
import { runEngine } from "./engine.js";
import type { EngineRequest } from "./launch.js";
import { Conversation, replyText, TURN_SOURCE } from "./turn.js";

process.stderr.on("error", () => {}); // Whoever detached it has gone.
const controller = abortOnSignals();
const { signal } = controller;
const host = currentHost();
const { turn, sendsEvents, ...request } = (await json(process.stdin)) as EngineRequest;

// A socket, since writes to standard output block: a caller that is busy must not stall the run.
const channel = sendsEvents ? new Socket({ fd: 3 }) : undefined;
const callerDied = (): void => controller.abort("the process that started the run has ended");
channel?.on("end", callerDied).on("error", callerDied).resume();
const send = (event: JournalEvent): void => void (channel?.writable && channel.write(jsonLine(event)));

async function runScript(): Promise<void> {
  const { run } = await runEngine(request, { host, signal, onEvent: send });
  if (run.status !== "completed") {
    if (!channel) process.stderr.write(`${run.error?.message}\n`);
    process.exitCode = EXIT.failed;
  }
}

async function runTurn({ prompt, schema }: NonNullable<typeof turn>): Promise<void> {
  const provider = host.isRehearsal ? MOCK : (request.options.provider ?? DEFAULT_PROVIDER);
  const conversation = new Conversation(request.stateRoot, request.workspace, provider);
  // A resume keeps its args, so that a reply which came before the crash still matches.
  const args = request.resume ? undefined : conversation.argsFor(prompt, schema);
  const { run, runDir } = await runEngine({ ...request, source: TURN_SOURCE, args }, { host, signal, onEvent: tell });
  if (run.status === "completed" && run.result) {
    const reply = loadValue(runDir, run.result);
    conversation.add(prompt, reply);
    process.stdout.write(replyText(reply).replace(/\n?$/, "\n"));
  } else {
    process.exitCode = EXIT.failed;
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
  process.exitCode = EXIT.usage;
}
channel?.destroySoon();
