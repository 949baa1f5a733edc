// One turn of an agent's conversation, as a process. It reads a `TurnRequest` from standard input, prints the reply
// on standard output, and tells what the agent does on standard error.
import { json } from "node:stream/consumers";
import type { JournalEvent } from "../journal/events.js";
import { loadValue } from "../journal/values.js";
import { DEFAULT_PROVIDER, MOCK } from "../providers/registry.js";
import { SANDBOX_ENV, setting } from "../support/environment.js";
import { messageOf } from "../support/errors.js";
import type { JsonObject } from "../support/json.js";
import type { RunRequest } from "../workflow/request.js";
import { runWorkflow } from "../workflow/run.js";
import { abortOnSignals } from "../workflow/signals.js";
import { Conversation, replyText, TURN_SOURCE } from "./turn.js";

export interface TurnRequest extends RunRequest {
  turn: { prompt: string; schema?: JsonObject };
}

function tell(event: JournalEvent): void {
  if (event.type === "call_activity" && event.activity.kind !== "message")
    console.error(`[${event.activity.kind}] ${event.activity.text}`);
  else if (event.type === "call_retrying") console.error(`[retry] ${event.error.message}`);
  else if (event.type === "run_parked")
    console.error(`[parked until ${new Date(event.until).toISOString()}] ${event.reason}`);
}

try {
  const { turn, ...request } = (await json(process.stdin)) as TurnRequest;
  const provider = setting(SANDBOX_ENV.mock) ? MOCK : (request.options.provider ?? DEFAULT_PROVIDER);
  const conversation = new Conversation(request.stateRoot, request.workspace, provider);
  // A resume keeps its args, so that a reply which came before the crash still matches.
  const args = request.resume ? undefined : conversation.argsFor(turn.prompt, turn.schema);
  const { run, runDir } = await runWorkflow(
    { ...request, source: TURN_SOURCE, args },
    { signal: abortOnSignals().signal, onEvent: tell },
  );
  if (run.status === "completed" && run.result) {
    const reply = loadValue(runDir, run.result);
    conversation.add(turn.prompt, reply);
    process.stdout.write(replyText(reply).replace(/\n?$/, "\n"));
  } else {
    process.exitCode = 1;
  }
} catch (refusal) {
  console.error(messageOf(refusal));
  process.exitCode = 2;
}
