import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type * as z from "zod";
import { mockAttempt } from "../../../guest/providers/mock.js";
import type { AgentRequest } from "../../../guest/providers/provider.js";
import { providerNamed } from "../../../guest/providers/registry.js";
import { messageOf } from "../../../guest/support/errors.js";
import { isObject, isTooDeep, type Json, MAX_JSON_DEPTH } from "../../../guest/support/json.js";
import type { Output } from "../../../guest/support/output.js";
import { MB } from "../../../guest/support/text.js";
import { jsonObject, UNSUPPORTED } from "../../compose/fields.js";
import { topic as topicName } from "../../compose/topics.js";
import { complete } from "../../gateway/models.js";
import type { Call } from "../calls.js";
import { runCommand } from "../command.js";
import type { Job } from "../job.js";
import { runTurn } from "../turn-call.js";
import { commandText } from "../work.js";
import { runWorkflowCall } from "../workflow-job.js";
import {
  agentOptions,
  execOptions,
  filled,
  llmOptions,
  parsed,
  placeOf,
  secretsIn,
  shellOptions,
  workflowOptions,
} from "./options.js";
import type { Action } from "./prelude.js";

const DEFAULT_OUTPUT_BYTES = MB;
const MAX_OUTPUT_BYTES = 16 * MB;
const MAX_VALUE_BYTES = 4 * MB;

/** Answers one `scheduler.*` call of a job's script. What it throws, the script sees. */
export async function act(job: Job, action: Action): Promise<Json | undefined> {
  const { name, args } = action;
  const what = `scheduler.${name}()`;
  const lasting = Object.hasOwn(LASTING, name) ? LASTING[name] : undefined;
  // Before the record is asked, so that a replay learns them too.
  if (lasting) job.addSecrets(args.flatMap(secretsIn));
  if (lasting) return job.calls.lasting(action, async (call) => lasting(call, args, what));
  return job.calls.atOnce(action, () => {
    if (!Object.hasOwn(AT_ONCE, name)) throw new Error(`${what} ${UNSUPPORTED}`);
    return AT_ONCE[name]?.(job, args, what);
  });
}

/** The calls that only touch the store. */
const AT_ONCE: Record<string, (job: Job, args: Json[], what: string) => Json | undefined> = {
  log(job, [message, payload], what) {
    const text = parsed(filled, message, `${what}'s message`);
    job.log({ type: "scheduler.log", message: text, payload: payload == null ? undefined : storable(payload, what) });
    return undefined;
  },
  "state.get"(job, [key], what) {
    const value = job.store.state.get(stateKey(job, key, what));
    return value === undefined ? value : JSON.parse(value);
  },
  "state.set"(job, [key, value], what) {
    job.store.state.set(stateKey(job, key, what), value === undefined ? value : storable(value, what));
    return undefined;
  },
  "state.delete"(job, [key], what) {
    job.store.state.set(stateKey(job, key, what), undefined);
    return undefined;
  },
  "event.publish"(job, args, what) {
    const topic = parsed(topicName, args[0], `${what}'s topic`);
    const body = parsed(jsonObject, args[1], `${what}'s payload`);
    storable(body, what);
    const { project, event_id: parentId } = job.row;
    const event = job.services.events.publish({ project, topic, source: "scheduler", body, parentId });
    job.log({ type: "scheduler.event.published", message: `${topic} ${event.id}` });
    return { eventId: event.id, sequence: event.sequence, topic, correlationId: event.correlation_id };
  },
};

const LASTING: Record<string, (call: Call, args: Json[], what: string) => Promise<Json>> = {
  shell: (call, [script, options], what) =>
    command(call, { script: parsed(filled, script, `${what}'s script`) }, parsed(shellOptions, options, what)),
  exec(call, [options], what) {
    const given = parsed(execOptions, options, what);
    return command(call, { argv: [given.command, ...given.args] }, given);
  },
  agent(call, [prompt, options], what) {
    const given = parsed(agentOptions, options, what);
    const { sandboxes } = call.job;
    const place = placeOf(given);
    if (sandboxes.policyOf(place) === "new") {
      place.key = `turn ${call.seq}`;
      call.afterAnswer(() => sandboxes.release(sandboxes.idFor(place)));
    }
    return runTurn(call, {
      prompt: parsed(filled, prompt, `${what}'s prompt`),
      place,
      provider: given.agent && (providerNamed(given.agent) ?? given.agent),
      schema: given.outputSchema ?? given.schema,
      env: given.sandboxEnv,
      timeoutMs: given.timeout ?? given.agentTimeout,
    });
  },
  workflow(call, [file, options], what) {
    const given = parsed(workflowOptions, options, what);
    const { provider, model, dialect, concurrency, resumeRunId, timeoutMs } = given;
    const limits = { token_budget: given.tokenBudget, max_agent_calls: given.maxAgentCalls, fail_fast: given.failFast };
    return runWorkflowCall(
      call,
      { file: parsed(filled, file, `${what}'s file`), provider, model, dialect, concurrency, ...limits },
      {
        args: isObject(options) ? options.args : undefined,
        resumeRunId,
        timeoutMs,
        place: placeOf(given),
        env: { ...given.sandboxEnv, ...given.env },
      },
    );
  },
  llm(call, [prompt, options], what) {
    const { job } = call;
    const { model, schema, outputSchema = schema } = parsed(llmOptions, options, what);
    const request = { prompt: parsed(filled, prompt, `${what}'s prompt`), model, outputSchema };
    return logged(call, "llm", undefined, async () => {
      const reply = job.row.mock
        ? await mockCompletion(request)
        : await complete(job.store, job.row, request, job.signal);
      return { result: { ...reply }, message: reply.text };
    });
  },
};

function stateKey({ row }: Job, key: Json | undefined, what: string): { project: string; agent: string; key: string } {
  return { project: row.project, agent: row.agent, key: parsed(filled, key, `${what}'s key`) };
}

function storable(value: Json, what: string): string {
  const text = isTooDeep(value) ? undefined : JSON.stringify(value);
  if (text !== undefined && Buffer.byteLength(text) <= MAX_VALUE_BYTES) return text;
  throw new Error(`${what} takes a value of at most ${MAX_VALUE_BYTES / MB} MB, nested at most ${MAX_JSON_DEPTH} deep`);
}

/** Logs how a call came out, along with its answer. */
async function logged(
  call: Call,
  noun: string,
  sandboxId: string | undefined,
  perform: () => Promise<{ result: Json; message: string }>,
): Promise<Json> {
  const log = (how: string, message: string, failed: boolean): void =>
    call.withAnswer(() =>
      call.job.log({ type: `scheduler.${noun}.${how}`, level: failed ? "error" : "info", message, sandboxId }),
    );
  try {
    const { result, message } = await perform();
    log("completed", message, call.failed);
    return result;
  } catch (error) {
    log("failed", messageOf(error), true);
    throw error;
  }
}

function command(
  call: Call,
  what: { script: string } | { argv: string[] },
  given: z.output<typeof shellOptions>,
): Promise<Json> {
  const { cwd, timeoutMs } = given;
  const place = placeOf(given);
  return logged(call, "command", call.job.sandboxes.idFor(place), async () => {
    const { cellId, sandboxId, exitCode, output } = await runCommand(call, {
      place,
      shown: commandText(what),
      maxOutputBytes: Math.min(given.maxOutputBytes || DEFAULT_OUTPUT_BYTES, MAX_OUTPUT_BYTES),
      make: () => ({ ...what, cwd, timeoutMs, env: { ...given.sandboxEnv, ...given.env } }),
    });
    call.failed = exitCode !== 0;
    const result = { ...output, exitCode, success: exitCode === 0, sandboxId, cellId };
    const artifacts = writeArtifacts(call.job, cellId, { ...what, cwd, timeoutMs }, result);
    return { result: { ...result, artifacts }, message: output.output };
  });
}

/** Keeps a command's request and result as files. Returns their paths, by what they hold. */
function writeArtifacts(job: Job, cellId: string, request: object, result: Output): Record<string, string> {
  const dir = join(job.dir, cellId);
  mkdirSync(dir, { recursive: true });
  const { stdout, stderr, output, ...rest } = result;
  const texts = {
    "stdout.txt": stdout,
    "stderr.txt": stderr,
    "output.txt": output,
    "request.json": JSON.stringify(request),
    "result.json": JSON.stringify(rest),
  };
  for (const [name, text] of Object.entries(texts)) writeFileSync(join(dir, name), job.secrets.mask(text));
  return Object.fromEntries(Object.keys(texts).map((name) => [name.split(".")[0], join(dir, name)]));
}

async function mockCompletion({
  prompt,
  outputSchema: schema,
}: {
  prompt: string;
  outputSchema?: AgentRequest["schema"];
}) {
  const attempt = await mockAttempt({ prompt, schema } as AgentRequest);
  const text = attempt.failure ? attempt.failure.message : attempt.text;
  return {
    text,
    model: "mock",
    responseId: "mock",
    finishReason: "stop",
    json: (schema ? JSON.parse(text) : null) as Json,
  };
}
