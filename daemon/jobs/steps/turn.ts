import { DEFAULT_PROVIDER, MOCK } from "../../../guest/providers/index.js";
import type { EngineRequest } from "../../../guest/start/index.js";
import { engineLaunch, replyText } from "../../../guest/start/index.js";
import type { JsonObject } from "../../../guest/support/index.js";
import { MB, messageOf } from "../../../guest/support/index.js";
import { withAgentDefaults } from "../../compose/deployment.js";
import { limitMsOf } from "../../compose/time-limits.js";
import type { SandboxChoice } from "../job-sandboxes.js";
import { completeRun } from "./run.js";
import type { Step } from "./step.js";

const MAX_TRANSCRIPT_BYTES = 32 * MB;

export interface Turn {
  prompt: string;
  choice: SandboxChoice;
  /** The default is the agent's own provider. */
  provider?: string;
  schema?: JsonObject;
  env?: Record<string, string>;
  timeoutMs?: number;
}

/** Runs one turn of the job's agent, which continues the conversation of its sandbox. */
export async function runTurn(
  step: Step,
  { prompt, choice, schema, env, timeoutMs, ...given }: Turn,
): Promise<JsonObject> {
  const { job } = step;
  const provider = given.provider ?? job.agent.provider ?? DEFAULT_PROVIDER;
  const agent = job.row.mock ? MOCK : provider;
  // A retry asks again: the one reply that it could reuse is what the job failed over.
  if (!step.note.losses && !step.note.runId) step.save({});
  const sandboxId = step.sandboxes.idFor(choice);
  const ended = (message: string, facts: JsonObject & { success: boolean }): void =>
    step.withAnswer(() => {
      const [type, level] = facts.success ? (["completed", "info"] as const) : (["failed", "error"] as const);
      job.log({ type: `scheduler.agent.${type}`, level, message, sandboxId });
      job.announce("agent-compose.agent.completed", { sandboxId, agent, ...facts });
    });

  try {
    const { runId, run, result, cellId } = await completeRun(step, (id, resume) => ({
      choice,
      shown: prompt,
      maxOutputBytes: MB,
      maxTranscriptBytes: MAX_TRANSCRIPT_BYTES,
      make({ guest, workspace, stateRoot }) {
        const request: EngineRequest = {
          runId: id,
          workspace,
          stateRoot,
          resume: resume && { runId: resume.runId },
          options: withAgentDefaults(job.agent, { provider }),
          turn: { prompt, schema },
        };
        return {
          ...engineLaunch(request, guest),
          env,
          timeoutMs: timeoutMs ?? limitMsOf(job.deployment, "AGENT_TIMEOUT"),
        };
      },
    }));
    const text = replyText(result);
    const agentThreadId = run.calls[0]?.result?.details?.sessionId;
    const facts = { ...(agentThreadId && { agentThreadId }), success: true, stopReason: "completed" };
    ended(text, facts);
    const json = schema ? result : null;
    return { text, output: text, finalText: text, json, sandboxId, cellId, runId, agent, exitCode: 0, ...facts };
  } catch (error) {
    ended(messageOf(error), { success: false, stopReason: job.signal.aborted ? "canceled" : "error" });
    throw error;
  }
}
