import { posix } from "node:path";
import { DEFAULT_PROVIDER, MOCK } from "../../guest/providers/registry.js";
import { messageOf } from "../../guest/support/errors.js";
import type { JsonObject } from "../../guest/support/json.js";
import { MB } from "../../guest/support/text.js";
import { replyText } from "../../guest/turn/turn.js";
import type { TurnRequest } from "../../guest/turn/turn-process.js";
import { withAgentDefaults } from "../deployment.js";
import type { Call } from "./calls.js";
import type { Place } from "./job-sandboxes.js";
import { completeRun } from "./run-call.js";

const MAX_TRANSCRIPT_BYTES = 32 * MB;

export interface Turn {
  prompt: string;
  place: Place;
  /** By default the agent's. */
  provider?: string;
  schema?: JsonObject;
  env?: Record<string, string>;
  timeoutMs?: number;
}

/** One turn of the job's agent, which continues the conversation of its sandbox. */
export async function runTurn(
  call: Call,
  { prompt, place, schema, env, timeoutMs, ...given }: Turn,
): Promise<JsonObject> {
  const { job } = call;
  const provider = given.provider ?? job.agent.provider ?? DEFAULT_PROVIDER;
  const agent = job.row.mock ? MOCK : provider;
  // A retry asks again: the one reply that it could reuse is what the job failed over.
  if (!call.note.losses && !call.note.runId) call.save({});
  const sandboxId = job.sandboxes.idFor(place);
  const ended = (message: string, facts: JsonObject & { success: boolean }): void =>
    call.withAnswer(() => {
      const [type, level] = facts.success ? (["completed", "info"] as const) : (["failed", "error"] as const);
      job.log({ type: `scheduler.agent.${type}`, level, message, sandboxId });
      job.announce("agent-compose.agent.completed", { sandboxId, agent, ...facts });
    });

  try {
    const { runId, run, result, cellId } = await completeRun(call, {
      place,
      shown: prompt,
      maxOutputBytes: MB,
      maxTranscriptBytes: MAX_TRANSCRIPT_BYTES,
      make({ guest, workspace, stateRoot }, id, resumeFrom) {
        const request: TurnRequest = {
          runId: id,
          workspace,
          stateRoot,
          resume: resumeFrom ? { runId: resumeFrom } : undefined,
          options: withAgentDefaults(job.agent, { provider }),
          turn: { prompt, schema },
        };
        return { argv: ["node", posix.join(guest, "turn.js")], stdin: JSON.stringify(request), env, timeoutMs };
      },
    });
    const text = replyText(result);
    const agentThreadId = run.calls[0]?.result?.sessionId;
    const facts = { ...(agentThreadId && { agentThreadId }), success: true, stopReason: "completed" };
    ended(text, facts);
    const json = schema ? result : null;
    return { text, output: text, finalText: text, json, sandboxId, cellId, runId, agent, exitCode: 0, ...facts };
  } catch (error) {
    ended(messageOf(error), { success: false, stopReason: job.signal.aborted ? "canceled" : "error" });
    throw error;
  }
}
