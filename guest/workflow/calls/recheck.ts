// A recheck runs an agent's program again on today's files, with the replies that the model gave before. If the program asks
// the same, the answer still holds. `providers/trace/trace.ts` says how that is told.

import { type CallTrace, callTrace } from "../../journal/events.js";
import { RunFault } from "../../journal/index.js";
import type { Attempt } from "../../providers/index.js";
import { clip, oneLine } from "../../support/index.js";
import type { CallContext, PreparedCall, Reply } from "../call.js";
import type { RunContext } from "../context.js";
import { type AgentCall, repairPrompt, replyReader, requestOf } from "./agent-attempts.js";

/** Resolves to the answer if it still holds. Otherwise it records why not. */
export type Recheck = (trace: CallTrace, context: CallContext) => Promise<Reply | undefined>;

export function recheckOf(call: AgentCall, run: RunContext): Recheck {
  return async ({ about, launches }, context) => {
    const read = await replyReader(call);
    let [prompt, difference] = [call.prompt, "its reply no longer fits its schema"];
    for (const recheck of launches) {
      const attempt = await replayed({ ...call, prompt, recheck }, about, context, run);
      if (attempt.failure || attempt.difference) {
        difference = String(attempt.difference ?? attempt.failure?.message);
        break;
      }
      const reply = read(attempt.text);
      if (reply.problem === undefined)
        return { value: reply.value, details: { denied: attempt.denied, isTraced: true, isRechecked: true } };
      prompt = repairPrompt(call, attempt.text, reply.problem);
    }
    context.missed(`rechecked: ${clip(oneLine(difference), 500)}`);
    return undefined;
  };
}

/** The agent is told the label that it had then, since a label is no part of a call's content. */
async function replayed(call: AgentCall, about: string, context: CallContext, run: RunContext): Promise<Attempt> {
  const { release, ticket } = await context.begin({ isRecheck: true });
  try {
    const request = await requestOf({ ...call, keepsTrace: false }, context, run, { attempt: 0, ticket, about });
    const { signal, onUsage } = context;
    const hooks = { signal, onUsage, secrets: run.recorder.secrets, onActivity() {} };
    const attempt = await context.workplace.runner.runAgent(request, hooks);
    signal.throwIfAborted();
    if (attempt.failure?.code === "no-tools") throw new RunFault(attempt.failure.code, attempt.failure.message);
    return attempt;
  } finally {
    release();
  }
}

/** Lets a resume recheck the result that a call had, where it would otherwise pay for it again. */
export function rechecking(call: PreparedCall, recheck: Recheck, { recorder }: RunContext): PreparedCall {
  return {
    ...call,
    async run(context) {
      const { trace: stored, usage, details, origin } = context.toRecheck ?? {};
      const trace = stored && callTrace.safeParse(recorder.load(stored)).data;
      const reply = trace && (await recheck(trace, context));
      if (!reply) return call.run(context);
      context.workplace.touch("read");
      return {
        ...reply,
        trace,
        usage,
        details: { ...reply.details, cachedFrom: details?.cachedFrom ?? origin?.runId },
      };
    },
  };
}
