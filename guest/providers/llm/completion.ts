import type { Usage } from "../../journal/index.js";
import { type Account, askWhole, servicesOf } from "../../meter/index.js";
import { type Environment, PROTOCOLS, type Protocol, servedModel, type Upstream } from "../../meter/protocols.js";
import { messageOf, UserError } from "../../support/errors.js";
import { EXIT } from "../../support/index.js";
import type { Json, JsonObject } from "../../support/json.js";
import { withSchemaInstructions } from "../schema/prompt.js";
import { COMPLETION_WIRES } from "./completion-wires.js";

export interface CompletionRequest {
  prompt: string;
  model?: string;
  outputSchema?: JsonObject;
  timeoutMs?: number;
}

export interface Completion {
  text: string;
  model: string;
  responseId: string;
  finishReason: string;
  /** The reply's value, checked against `outputSchema`. Without one it is `null`. */
  json: Json;
  usage?: Usage;
}

export interface CompletionSetting {
  /** Nothing, for a protocol that has neither key nor endpoint. */
  upstreamOf(protocol: Protocol): Upstream | undefined;
  /** Has `LLM_MODEL` and `LLM_API_PROTOCOL`. */
  env: Environment;
  account: Account;
  signal?: AbortSignal;
}

const DEFAULT_TIMEOUT_MS = 300_000;

/** Asks a model once, with no agent program and no tools. It rejects with a `UserError` that names the cause. */
export async function completeWith(request: CompletionRequest, setting: CompletionSetting): Promise<Completion> {
  const { prompt, outputSchema } = request;
  if (!prompt.trim()) throw new UserError("llm: the prompt is blank");
  const model = request.model?.trim() || setting.env.LLM_MODEL?.trim();
  if (!model) throw new UserError("llm: no model is named: pass { model }, or set LLM_MODEL");
  const { protocol, wire, name } = servedModel(model, setting.env, servicesOf(setting.upstreamOf));
  const upstream = setting.upstreamOf(protocol);
  if (!upstream) throw new UserError(`llm: there is no key for ${model}: set ${PROTOCOLS[protocol].usualKey}`);
  const { checkReply, schemaCheck } = await import("../schema/check.js");
  const check = outputSchema && schemaCheck(outputSchema);

  const { ask, read } = COMPLETION_WIRES[wire];
  const { path, body, headers = {} } = ask(name, outputSchema ? withSchemaInstructions(prompt, outputSchema) : prompt);
  const timeoutMs = request.timeoutMs || DEFAULT_TIMEOUT_MS;
  const timeout = AbortSignal.timeout(timeoutMs);
  let reply: ReturnType<typeof read>;
  let usage: Usage | undefined;
  try {
    const signal = AbortSignal.any([timeout, ...(setting.signal ? [setting.signal] : [])]);
    const answer = await askWhole({ protocol, upstream, path, headers, body, signal }, setting.account);
    if (answer.refused) throw new Error(answer.refused.failure.message);
    [reply, usage] = [read(JSON.parse(answer.text)), answer.usage];
  } catch (error) {
    const why = timeout.aborted ? `it did not answer within ${timeoutMs} ms` : messageOf(error);
    throw new UserError(`llm: the request for ${name} failed: ${why}`, EXIT.failed);
  }

  const { text = "", responseId = "", finishReason = "" } = reply;
  if (!text.trim())
    throw new UserError(`llm: ${name} gave an empty answer (finish reason: ${finishReason})`, EXIT.failed);
  const checked = check ? checkReply(text, check) : { value: null };
  if (checked.problem !== undefined)
    throw new UserError(`llm: the reply does not fit the schema: ${checked.problem}`, EXIT.failed);
  return { text, model: reply.model ?? name, responseId, finishReason, json: checked.value, usage };
}
