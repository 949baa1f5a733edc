import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CallFailure, failureOf, RunFault } from "../../journal/faults.js";
import type { CallDetails } from "../../journal/index.js";
import { isSetUpFault } from "../../meter/index.js";
import { adapterOf, MOCK } from "../../providers/index.js";
import { MCP_FILE } from "../../providers/mcp.js";
import type { AgentRequest, Attempt } from "../../providers/provider.js";
import { withRepairInstructions } from "../../providers/schema/prompt.js";
import type { Json, JsonObject } from "../../support/json.js";
import { clip } from "../../support/text.js";
import type { Access, CallContext, Reply } from "../call.js";
import type { RunContext } from "../context.js";
import type { RetryPolicy } from "./retries.js";
import { gotFurther, Retries } from "./retries.js";

export interface AgentCall extends Omit<AgentRequest, "cwd" | "dir" | "attempt" | "maxReplyBytes"> {
  agentType?: string;
  isolation?: "worktree";
  retries: number;
  /** What the reply is checked against, where that is not the `schema` that the provider is given. */
  replySchema?: JsonObject;
  /** How often a reply that breaks the schema is asked for again, beside `retries`. */
  repairs?: number;
  retryPolicy?: RetryPolicy;
  /** Where the agent works, from the workspace. */
  folder?: string;
}

const GO_ON = "You were interrupted. Go on with the task from where you stopped, and then give your whole answer.";
const QUOTED_REPLY_LENGTH = 20_000;

type SchemaModule = typeof import("../../providers/schema/check.js");
let schemas: Promise<SchemaModule> | undefined;

/** What a call's attempts have to tell, beside its answer. */
interface Findings {
  details: CallDetails;
  /** The attempts from whose replies the answer came. There are several where a reply had to be repaired. */
  informing: Attempt[];
}

/** Makes attempts until one gives an answer, or the class of failure says to give up. */
export async function runAgent(call: AgentCall, context: CallContext, run: RunContext): Promise<Reply> {
  const { details, informing }: Findings = { details: {}, informing: [] };
  const { position } = run.code;
  try {
    const value = await attemptUntilAnswered(call, context, run, { details, informing });
    if (!call.keepsTrace) return { value, details };
    const untraced = informing.find(({ trace }) => !trace);
    if (untraced)
      return { value, details, whyNoTrace: untraced.whyNoTrace ?? "its program was interrupted, or asks no model" };
    if (informing.some(({ isFromTranscript }) => isFromTranscript)) {
      run.code.expire();
      await run.code.refresh();
      if (run.code.position !== position) return { value, details, whyNoTrace: "files changed while it ran" };
    }
    // Even with no tool, the program has shown the model files, such as AGENTS.md.
    context.workplace.touch("read");
    const trace = { about: aboutCall(call, context), launches: informing.flatMap((one) => one.trace ?? []) };
    return { value, details: { ...details, isTraced: true }, trace };
  } catch (error) {
    return { error, details };
  }
}

export const repairPrompt = ({ prompt }: AgentCall, reply: string, problem: string): string =>
  withRepairInstructions(prompt, clip(reply, QUOTED_REPLY_LENGTH), problem);

async function attemptUntilAnswered(
  call: AgentCall,
  context: CallContext,
  run: RunContext,
  { details, informing }: Findings,
): Promise<Json> {
  const read = await replyReader(call);
  await checkModel(call, run);
  let { prompt } = call;
  const cwd = resolve(run.header.workspace, call.folder ?? ".");
  // A checkout of its own went with the earlier run, and the work that the session speaks of with it.
  const carried = call.isolation ? undefined : context.continueSession(cwd);
  if (carried) context.workplace.touch(accessOf(call));
  const sessionKey = carried?.key;
  let continues = carried?.id;
  const retries = new Retries(call, run.options.backoffMs);
  for (;;) {
    const next = { continues, sessionKey, ...call, prompt, ...(continues && { prompt: GO_ON, keepsTrace: false }) };
    const attempt = await attemptOnce(next, context, run, retries.givesWay);
    details.sessionId = attempt.sessionId ?? details.sessionId;
    if (attempt.denied?.length) details.denied = [...new Set([...(details.denied ?? []), ...attempt.denied])];
    let failure: CallFailure;
    if (attempt.failure) {
      context.signal.throwIfAborted();
      const { code, message } = attempt.failure;
      if (isSetUpFault(code)) throw new RunFault(code, message);
      failure = new CallFailure(code, message);
    } else {
      informing.push(attempt);
      const reply = read(attempt.text);
      if (reply.problem === undefined) return reply.value;
      failure = new CallFailure("schema", `the reply does not fit the schema: ${reply.problem}`);
      prompt = repairPrompt(call, attempt.text, reply.problem);
    }
    const retry = retries.after(attempt, failure.code, continues !== undefined);
    if (!retry) throw failure;
    continues = attempt.continuable ? attempt.sessionId : undefined;
    context.retrying(failure, continues ? { id: continues, key: sessionKey ?? context.dir(), cwd } : undefined);
    if (retry.isByPolicy) details.retried = [...(details.retried ?? []), failureOf(failure)];
    if (retry.waitMs > 0) await sleep(retry.waitMs, undefined, { signal: context.signal });
  }
}

const accessOf = ({ permissions }: AgentCall): Access => (permissions === "read-only" ? "read" : "write");

async function checkModel({ provider, model, program }: AgentCall, { warn, executor }: RunContext): Promise<void> {
  if (!model) return;
  const [unknown] = await executor.unknownModels(provider, program, [model], warn);
  if (unknown) throw new RunFault("unknown-model", unknown.message);
}

/** This is made before the first attempt, so that nothing is paid for an answer that an invalid schema could never accept. */
export async function replyReader(call: AgentCall): Promise<(text: string) => ReturnType<SchemaModule["checkReply"]>> {
  const schema = call.replySchema ?? call.schema;
  if (!schema) return (value) => ({ value });
  schemas ??= import("../../providers/schema/check.js");
  const { checkReply, schemaCheck } = await schemas;
  const check = schemaCheck(schema);
  return (text) => checkReply(text, check);
}

/** Returns what the agent is told of its place in the workflow. */
function aboutCall({ agentType, isolation }: AgentCall, { description: { label, phase } }: CallContext): string {
  return Object.entries({ Label: label, Phase: phase, Role: agentType, Isolation: isolation })
    .flatMap(([name, value]) => (value ? `${name}: ${value}` : []))
    .join("\n");
}

export async function requestOf(
  call: AgentCall,
  context: CallContext,
  { options, stateRoot }: RunContext,
  { attempt, ticket, about = aboutCall(call, context) }: { attempt: number; ticket?: string; about?: string },
): Promise<AgentRequest> {
  const { agentType, isolation, folder = ".", retries, replySchema, repairs, retryPolicy, ...request } = call;
  const { allowEnv, passEnv, redactEnv, maxValueBytes: maxReplyBytes } = options;
  return {
    cwd: join(await context.workplace.cwd(context), folder),
    ...{ ...request, attempt, ticket, maxReplyBytes, allowEnv, passEnv, redactEnv },
    systemPrompt: `You are one agent of a workflow.\n${about}\n\n${call.systemPrompt}`.trim(),
    dir: context.dir(),
    label: context.description.label,
    role: agentType,
    mcpFile: join(stateRoot, MCP_FILE),
    billing: context.spending.billing,
  };
}

async function attemptOnce(
  call: AgentCall,
  context: CallContext,
  run: RunContext,
  givesWay: boolean,
): Promise<Attempt> {
  const { spending, workplace } = context;
  if (call.provider !== MOCK) await spending.settled();
  const { release, ...turn } = await context.begin({ provider: call.provider, givesWay });
  // Nothing holds a program of the user's own to its permissions.
  if (call.provider !== MOCK && !adapterOf(call.provider).command) workplace.touch("write");
  let attempt: Attempt | undefined;
  try {
    attempt = await workplace.runner.runAgent(await requestOf(call, context, run, turn), {
      signal: context.signal,
      secrets: run.recorder.secrets,
      onUsage: context.onUsage,
      admit: (intent, signal) => spending.admit(intent, signal),
      onActivity(activity) {
        if (activity.kind === "tool") workplace.touch(accessOf(call));
        context.onActivity(activity);
      },
    });
    if (attempt.denied?.length) run.warn(`"${context.description.label}" was denied ${attempt.denied.join("; ")}`);
    attempt.warnings?.forEach(run.warn);
    if (call.provider !== MOCK) await spending.settled();
    return attempt;
  } finally {
    release(attempt?.failure, attempt && gotFurther(attempt));
  }
}
