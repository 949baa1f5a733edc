import { resolve } from "node:path";
import { Conversation, replyText, TURN_SOURCE } from "../guest/start/index.js";
import { currentPaths, readSandbox } from "../guest/support/index.js";
import { type OutputSchema, readSchema } from "./output-schema.js";
import { type RuntimeWorkflowOptions, workflow } from "./workflow.js";

export interface RuntimeAgentOptions
  extends Pick<RuntimeWorkflowOptions, "provider" | "timeoutMs" | "stateRoot" | "workspace" | "home"> {
  outputSchema?: OutputSchema;
}

export interface RuntimeAgentResult<T = unknown> {
  provider: string;
  threadId: string;
  stopReason: "completed";
  finalText: string;
  /** `null` without a schema. */
  json: T | null;
  /** The answer again. What the agent did on the way is in the run's journal. */
  transcript: string;
  stderr: string;
  runId: string;
}

/** One turn, which continues the conversation that this workspace has had with the provider. */
export async function agent<T = unknown>(
  prompt: string,
  options: RuntimeAgentOptions = {},
): Promise<RuntimeAgentResult<T>> {
  if (typeof prompt !== "string" || !prompt.trim())
    throw new TypeError("agent(): the prompt must be text that is not blank");
  const paths = currentPaths();
  const {
    provider: asked = "codex",
    timeoutMs,
    home,
    stateRoot = paths.stateRoot,
    workspace = paths.workspace,
  } = options;
  const provider = readSandbox().isRehearsal ? "mock" : asked;
  const { schema, parse } = readSchema<T>(options.outputSchema);
  const conversation = new Conversation(resolve(stateRoot), resolve(workspace), provider);
  const args = conversation.argsFor(prompt, schema);
  const { result, agents, stderr, runId } = await workflow(TURN_SOURCE, {
    args,
    provider,
    timeoutMs,
    home,
    stateRoot,
    workspace,
  });
  conversation.add(prompt, result);
  const [finalText, threadId] = [replyText(result), agents[0]?.providerSessionId ?? ""];
  return {
    provider,
    threadId,
    stopReason: "completed",
    finalText,
    json: parse(result),
    transcript: finalText,
    stderr,
    runId,
  };
}
