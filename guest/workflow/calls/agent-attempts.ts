import { setTimeout as sleep } from "node:timers/promises";
import type { AgentRequest, Attempt, FailureCode } from "../../providers/provider.js";
import { withRepairInstructions } from "../../providers/schema-prompt.js";
import type { Json } from "../../support/json.js";
import { clip } from "../../support/text.js";
import { CallFailure, RunFault } from "../faults.js";
import type { CallContext, RunSetting } from "./call.js";

export interface AgentCall extends Omit<AgentRequest, "cwd" | "dir" | "attempt" | "maxReplyBytes"> {
  agentType?: string;
  isolation?: "worktree";
  retries: number;
}

const MAX_REPAIRS = 2;
const MAX_CUT_OFFS = 3;
const QUOTED_REPLY_LENGTH = 20_000;
/** The next call would fail in the same way, so the run stops here. */
const FAULTS: FailureCode[] = ["auth", "missing-program", "unknown-model"];

type SchemaModule = typeof import("../../providers/schema-check.js");
let schemas: Promise<SchemaModule> | undefined;

/** Makes attempts until one gives an answer, or the class of failure says to give up. */
export async function runAgent(call: AgentCall, context: CallContext, setting: RunSetting): Promise<Json> {
  const read = await replyReader(call);
  let { prompt } = call;
  let [repairs, cutOffs, retries] = [0, 0, 0];
  for (;;) {
    const attempt = await attemptOnce({ ...call, prompt }, context, setting);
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
    const throttled = code === "rate-limit" || code === "quota"; // The provider's throttle does the waiting.
    const free =
      throttled || (code === "schema" && repairs++ < MAX_REPAIRS) || (code === "cut-off" && cutOffs++ < MAX_CUT_OFFS);
    if (!free && retries++ >= call.retries) throw failure;
    context.retrying(failure);
    if (code === "cut-off") await sleep(setting.options.backoffMs * cutOffs, undefined, { signal: context.signal });
  }
}

/** Made before the first attempt, so that nothing is paid for an answer that an invalid schema could never accept. */
async function replyReader({ schema }: AgentCall): Promise<(text: string) => ReturnType<SchemaModule["checkReply"]>> {
  if (!schema) return (value) => ({ value });
  schemas ??= import("../../providers/schema-check.js");
  const { checkReply, schemaCheck } = await schemas;
  const check = schemaCheck(schema);
  return (text) => checkReply(text, check);
}

async function attemptOnce(call: AgentCall, context: CallContext, setting: RunSetting): Promise<Attempt> {
  const { agentType, isolation, retries: _retries, ...request } = call;
  const { attempt: number, release } = await context.begin(call.provider);
  const { label, phase } = context.description;
  const about = Object.entries({ Label: label, Phase: phase, Role: agentType, Isolation: isolation })
    .flatMap(([name, value]) => (value ? `${name}: ${value}` : []))
    .join("\n");
  let attempt: Attempt | undefined;
  try {
    attempt = await setting.executor.run(
      {
        ...request,
        systemPrompt: `You are one agent of a workflow.\n${about}\n\n${call.systemPrompt}`.trim(),
        cwd: setting.header.workspace,
        dir: context.dir(),
        attempt: number,
        maxReplyBytes: setting.options.maxValueBytes,
      },
      {
        signal: context.signal,
        onUsage: context.onUsage,
        onActivity(activity) {
          if (activity.kind === "tool" && call.permissions !== "read-only") context.facts.wrote = true;
          context.onActivity(activity);
        },
      },
    );
    context.facts.sessionId = attempt.sessionId ?? context.facts.sessionId;
    return attempt;
  } finally {
    release(attempt?.failure);
  }
}
