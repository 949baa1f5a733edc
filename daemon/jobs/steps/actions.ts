import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type * as z from "zod";
import type { AgentRequest } from "../../../guest/providers/index.js";
import { mockAttempt, providerNamed } from "../../../guest/providers/index.js";
import type { Json, Output } from "../../../guest/support/index.js";
import { isObject, isTooDeep, MAX_JSON_DEPTH, MB, messageOf, roundingIn } from "../../../guest/support/index.js";
import { jsonObject, UNSUPPORTED } from "../../compose/fields.js";
import { runOptionsIn } from "../../compose/run-options.js";
import { topic as topicName } from "../../compose/topics.js";
import { complete } from "../../gateway/models.js";
import type { Action } from "../../scheduler/script/prelude.js";
import type { StateKey } from "../../store/state.js";
import type { Job } from "../job.js";
import { commandText, runCommand } from "./command.js";
import {
  agentOptions,
  choiceOf,
  execOptions,
  filled,
  llmOptions,
  parsed,
  secretsIn,
  shellOptions,
  workflowOptions,
} from "./options.js";
import type { Step, Steps } from "./step.js";
import { type InTurn, together } from "./together.js";
import { runTurn } from "./turn.js";
import { runWorkflowStep } from "./workflow.js";

const DEFAULT_OUTPUT_BYTES = MB;
const MAX_OUTPUT_BYTES = 16 * MB;
const MAX_VALUE_BYTES = 4 * MB;

/** Answers one `scheduler.*` step of a job's script. What it throws, the script sees. */
export async function act(steps: Steps, action: Action): Promise<Json | undefined> {
  const { job } = steps;
  const { name, args } = action;
  const what = `scheduler.${name}()`;
  await job.untilRoom();
  if (name === "together")
    return together(job, action, (one, inTurn) => actLasting(steps, one, inTurn)) as Promise<Json>;
  if (Object.hasOwn(LASTING, name)) return actLasting(steps, action);
  return steps.atOnce(action, () => {
    if (!Object.hasOwn(AT_ONCE, name)) throw new Error(`${what} ${UNSUPPORTED}`);
    return AT_ONCE[name]?.(job, args, what);
  });
}

/** Only a step that runs beside others has `inTurn`. */
function actLasting(steps: Steps, action: Action, inTurn?: InTurn): Promise<Json | undefined> {
  const [{ job }, { name, args }] = [steps, action];
  // Before the record is asked, so that a replay learns them too.
  job.addSecrets(args.flatMap((one) => secretsIn(one, job.deployment.spec.redact_env)));
  const perform = async (step: Step): Promise<Json> => {
    job.signal.throwIfAborted();
    return (LASTING[name] as Perform)(step, args, `scheduler.${name}${inTurn ? ".async" : ""}()`);
  };
  return steps.lasting(action, inTurn ? (step) => inTurn(() => perform(step)) : perform, inTurn !== undefined);
}

/** The steps that only touch the store. */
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
    const rounding = roundingIn(body);
    if (rounding) throw new Error(`${what}'s payload: ${rounding}`);
    const { project, event_id: parentId } = job.row;
    const event = job.services.events.publish({
      project,
      topic,
      source: "scheduler",
      body,
      parentId,
      mock: job.row.mock === 1,
    });
    job.log({ type: "scheduler.event.published", message: `${topic} ${event.id}` });
    return { eventId: event.id, sequence: event.sequence, topic, correlationId: event.correlation_id };
  },
};

type Perform = (step: Step, args: Json[], what: string) => Promise<Json>;

const LASTING: Record<string, Perform> = {
  shell: (step, [script, options], what) =>
    command(step, { script: parsed(filled, script, `${what}'s script`) }, parsed(shellOptions, options, what)),
  exec(step, [options], what) {
    const given = parsed(execOptions, options, what);
    return command(step, { argv: [given.command, ...given.args] }, given);
  },
  agent(step, [prompt, options], what) {
    const given = parsed(agentOptions, options, what);
    const { sandboxes } = step;
    const choice = choiceOf(given);
    if (step.isBesideOthers && choice.policy === "sticky")
      throw new Error(`${what} always takes a new sandbox, since agents side by side cannot share one`);
    if (step.isBesideOthers) choice.policy = "new";
    if (sandboxes.policyOf(choice) === "new") {
      choice.key = `turn ${step.seq}`;
      step.afterAnswer(() => sandboxes.release(sandboxes.idFor(choice)));
    }
    return runTurn(step, {
      prompt: parsed(filled, prompt, `${what}'s prompt`),
      choice,
      provider: given.agent && (providerNamed(given.agent) ?? given.agent),
      schema: given.outputSchema ?? given.schema,
      env: given.sandboxEnv,
      timeoutMs: given.timeout ?? given.agentTimeout,
    });
  },
  workflow(step, [file, options], what) {
    const given = parsed(workflowOptions, options, what);
    const { resumeRunId, timeoutMs } = given;
    return runWorkflowStep(
      step,
      { ...runOptionsIn(given), file: parsed(filled, file, `${what}'s file`) },
      {
        args: isObject(options) ? options.args : undefined,
        resumeRunId,
        timeoutMs,
        choice: choiceOf(given),
        env: { ...given.sandboxEnv, ...given.env },
      },
    );
  },
  llm(step, [prompt, options], what) {
    const { job } = step;
    const {
      model = job.agent.scheduler?.model || undefined,
      schema,
      outputSchema = schema,
    } = parsed(llmOptions, options, what);
    const request = { prompt: parsed(filled, prompt, `${what}'s prompt`), model, outputSchema };
    return logged(step, "llm", undefined, async () => {
      const reply = job.row.mock
        ? await mockCompletion(request)
        : await complete(
            job.store,
            { project: job.row.project, agent: job.row.agent, job: job.row.id, run: "", workflow: "" },
            request,
            job.signal,
          );
      return { result: { ...reply }, message: reply.text };
    });
  },
};

function stateKey({ row }: Job, key: Json | undefined, what: string): StateKey {
  return {
    project: row.project,
    agent: row.agent,
    rehearsal: row.mock ? row.id : undefined,
    key: parsed(filled, key, `${what}'s key`),
  };
}

function storable(value: Json, what: string): string {
  const text = isTooDeep(value) ? undefined : JSON.stringify(value);
  if (text !== undefined && Buffer.byteLength(text) <= MAX_VALUE_BYTES) return text;
  throw new Error(`${what} takes a value of at most ${MAX_VALUE_BYTES / MB} MB, nested at most ${MAX_JSON_DEPTH} deep`);
}

/** Logs how a step came out, along with its answer. */
async function logged(
  step: Step,
  noun: string,
  sandboxId: string | undefined,
  perform: () => Promise<{ result: Json; message: string }>,
): Promise<Json> {
  const log = (how: string, message: string, failed: boolean): void =>
    step.withAnswer(() =>
      step.job.log({ type: `scheduler.${noun}.${how}`, level: failed ? "error" : "info", message, sandboxId }),
    );
  try {
    const { result, message } = await perform();
    log("completed", message, step.failed);
    return result;
  } catch (error) {
    log("failed", messageOf(error), true);
    throw error;
  }
}

function command(
  step: Step,
  what: { script: string } | { argv: string[] },
  given: z.output<typeof shellOptions>,
): Promise<Json> {
  const { cwd, timeoutMs } = given;
  const choice = choiceOf(given);
  return logged(step, "command", step.sandboxes.idFor(choice), async () => {
    const { cellId, sandboxId, exitCode, output } = await runCommand(step, {
      choice,
      shown: commandText(what),
      maxOutputBytes: Math.min(given.maxOutputBytes || DEFAULT_OUTPUT_BYTES, MAX_OUTPUT_BYTES),
      make: () => ({ ...what, cwd, timeoutMs, unmasked: true, env: { ...given.sandboxEnv, ...given.env } }),
    });
    step.failed = exitCode !== 0;
    const result = { ...output, exitCode, success: exitCode === 0, sandboxId, cellId };
    const artifacts = writeArtifacts(step.job, cellId, { ...what, cwd, timeoutMs }, result);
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
