import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Executor } from "../../executors/executor.js";
import { CallFailure, failureOf, RunFault } from "../../journal/faults.js";
import { adapterOf, MOCK } from "../../providers/index.js";
import { MCP_FILE } from "../../providers/mcp.js";
import type { AgentRequest, Attempt, FailureCode } from "../../providers/provider.js";
import { unknownModelsOf } from "../../providers/registry.js";
import { withRepairInstructions } from "../../providers/schema/prompt.js";
import type { Json, JsonObject } from "../../support/json.js";
import { clip } from "../../support/text.js";
import type { CallContext } from "../call.js";
import type { RunContext } from "../context.js";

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

/** With a policy, a call's failures are the script's to deal with: a missing program is one, and a timeout is final. */
export type RetryPolicy = { delayMs: number; factor: number; maxDelayMs: number; jitter: boolean };

const MAX_REPAIRS = 2;
const MAX_CUT_OFFS = 3;
/** More are allowed while a session keeps what the call has done. */
const MAX_CONTINUATIONS = 10;
const MAX_SERVER_ERRORS = 7;
const MAX_SERVER_WAIT_MS = 60_000;
/** A call that meets so many rate limits in a row may be their cause, and lets the others go first. */
const LIMITS_BEFORE_GIVING_WAY = 3;
const GO_ON = "You were interrupted. Go on with the task from where you stopped, and then give your whole answer.";
const QUOTED_REPLY_LENGTH = 20_000;
/** The next call would fail in the same way, so the run stops here. */
const FAULTS: FailureCode[] = ["auth", "missing-program", "unknown-model"];

type SchemaModule = typeof import("../../providers/schema/check.js");
let schemas: Promise<SchemaModule> | undefined;

/** Makes attempts until one gives an answer, or the class of failure says to give up. */
export async function runAgent(call: AgentCall, context: CallContext, run: RunContext): Promise<Json> {
  const read = await replyReader(call);
  await checkModel(call, run);
  let { prompt } = call;
  const cwd = resolve(run.header.workspace, call.folder ?? ".");
  // A checkout of its own went with the earlier run, and the work that the session speaks of with it.
  const carried = call.isolation ? undefined : context.takeUpSession(cwd);
  const sessionKey = carried?.key;
  let continues = carried?.id;
  if (carried && call.permissions !== "read-only") context.facts.wrote = true;
  let [repairs, cutOffs, retries, serverErrors, limits] = [0, 0, 0, 0, 0];
  for (;;) {
    const next = { continues, sessionKey, ...call, prompt: continues ? GO_ON : prompt };
    const attempt = await attemptOnce(next, context, run, limits >= LIMITS_BEFORE_GIVING_WAY);
    let failure: CallFailure;
    if (attempt.failure) {
      context.signal.throwIfAborted();
      const { code, message } = attempt.failure;
      if (FAULTS.includes(code)) throw new RunFault(code, message);
      failure = new CallFailure(code, message);
    } else {
      const reply = read(attempt.text);
      if (reply.problem === undefined) return reply.value;
      failure = new CallFailure("schema", `the reply does not fit the schema: ${reply.problem}`);
      prompt = withRepairInstructions(call.prompt, clip(attempt.text, QUOTED_REPLY_LENGTH), reply.problem);
    }

    const { code } = failure;
    if (gotFurther(attempt)) [serverErrors, limits] = [0, 0];
    else if (code === "rate-limit") limits++;
    const throttled = code === "rate-limit" || code === "quota" || code === "cap"; // Its next slot does the waiting.
    const lostSession = code === "crash" && continues !== undefined; // The call starts afresh.
    const cutOff = code === "cut-off" || lostSession;
    continues = attempt.continuable ? attempt.sessionId : undefined;
    const mostCutOffs = continues ? MAX_CONTINUATIONS : MAX_CUT_OFFS;
    const free =
      throttled ||
      (code === "server-error" && serverErrors++ < MAX_SERVER_ERRORS) ||
      (code === "schema" && repairs++ < (call.repairs ?? MAX_REPAIRS)) ||
      (cutOff && cutOffs++ < mostCutOffs);
    if (!free && (retries++ >= call.retries || (call.retryPolicy && code === "timeout"))) throw failure;
    context.retrying(failure, continues ? { id: continues, key: sessionKey ?? context.dir(), cwd } : undefined);
    if (!free && call.retryPolicy) {
      const { delayMs, factor, maxDelayMs, jitter } = call.retryPolicy;
      context.facts.retried = [...(context.facts.retried ?? []), failureOf(failure)];
      const wait = Math.min(delayMs * factor ** (retries - 1) * (jitter ? Math.random() : 1), maxDelayMs);
      await sleep(wait, undefined, { signal: context.signal });
    }
    if (code === "server-error") {
      const wait = Math.max(
        run.options.backoffMs * 2 ** (serverErrors - 1),
        (attempt.failure?.retryAt ?? 0) - Date.now(),
      );
      await sleep(Math.min(wait, MAX_SERVER_WAIT_MS), undefined, { signal: context.signal });
    }
    if (cutOff) await sleep(run.options.backoffMs * cutOffs, undefined, { signal: context.signal });
  }
}

/** It failed, but the next attempt starts further on. */
function gotFurther({ worked, continuable }: Attempt): boolean {
  return Boolean(worked && continuable);
}

async function checkModel({ provider, model, program }: AgentCall, { warn, executor }: RunContext): Promise<void> {
  if (!model || executor.remote) return;
  const [unknown] = await unknownModelsOf(provider, program, [model], warn);
  if (unknown) throw new RunFault("unknown-model", unknown.message);
}

/** Made before the first attempt, so that nothing is paid for an answer that an invalid schema could never accept. */
async function replyReader(call: AgentCall): Promise<(text: string) => ReturnType<SchemaModule["checkReply"]>> {
  const schema = call.replySchema ?? call.schema;
  if (!schema) return (value) => ({ value });
  schemas ??= import("../../providers/schema/check.js");
  const { checkReply, schemaCheck } = await schemas;
  const check = schemaCheck(schema);
  return (text) => checkReply(text, check);
}

async function attemptOnce(
  call: AgentCall,
  context: CallContext,
  run: RunContext,
  givesWay: boolean,
): Promise<Attempt> {
  const { spending, facts } = context;
  if (call.provider !== MOCK) await spending.settled();
  const { agentType, isolation, folder = ".", retries, replySchema, repairs, retryPolicy, ...request } = call;
  const { attempt: number, ticket, release } = await context.begin(call.provider, givesWay);
  // Nothing holds a program of the user's own to its permissions.
  if (call.provider !== MOCK && !adapterOf(call.provider).command) facts.wrote = true;
  const { label, phase } = context.description;
  const about = Object.entries({ Label: label, Phase: phase, Role: agentType, Isolation: isolation })
    .flatMap(([name, value]) => (value ? `${name}: ${value}` : []))
    .join("\n");
  let attempt: Attempt | undefined;
  try {
    attempt = await executorFor(context, run).run(
      {
        cwd: resolve(await context.cwd(), folder),
        ...request,
        systemPrompt: `You are one agent of a workflow.\n${about}\n\n${call.systemPrompt}`.trim(),
        dir: context.dir(),
        attempt: number,
        label,
        role: agentType,
        ticket,
        maxReplyBytes: run.options.maxValueBytes,
        mcpFile: join(run.stateRoot, MCP_FILE),
        billing: spending.billing,
        passEnv: run.options.passEnv,
        redactEnv: run.options.redactEnv,
      },
      {
        signal: context.signal,
        onUsage: context.onUsage,
        admit: (intent, signal) => spending.admit(intent, signal),
        onActivity(activity) {
          if (activity.kind === "tool") context.facts.looked = true;
          if (activity.kind === "tool" && call.permissions !== "read-only") context.facts.wrote = true;
          context.onActivity(activity);
        },
      },
    );
    context.facts.sessionId = attempt.sessionId ?? context.facts.sessionId;

    if (attempt.denied?.length) {
      facts.denied = [...new Set([...(facts.denied ?? []), ...attempt.denied])];
      run.warn(`"${label}" was denied ${attempt.denied.join("; ")}`);
    }
    attempt.warnings?.forEach(run.warn);
    if (call.provider !== MOCK) await spending.settled();
    return attempt;
  } finally {
    release(attempt?.failure, attempt && gotFurther(attempt));
  }
}

/** A call in a worktree takes that along to the worker. */
function executorFor(context: CallContext, { executor }: RunContext): Executor {
  const { visit } = context;
  if (!visit || !executor.remote) return executor;
  return {
    run: (request, hooks) => visit.travel(context, (worktree) => executor.run({ ...request, worktree }, hooks)),
  };
}
