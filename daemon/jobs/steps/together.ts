// `scheduler.agent.async` and `scheduler.llm.async`. Each is a step of its own, so a replay or a retry keeps those that finished.

import { type Json, messageOf } from "../../../guest/support/index.js";
import type { Action, Answer } from "../../scheduler/script/prelude.js";
import type { Job } from "../job.js";

const AT_ONCE: Record<string, [variable: string, usual: number]> = {
  agent: ["AGENT_MAX_CONCURRENCY", 3],
  llm: ["LLM_MAX_CONCURRENCY", 8],
};

export type InTurn = (perform: () => Promise<Json>) => Promise<Json>;

function limitOf({ agent, deployment }: Job, name: string): number {
  const [variable, usual] = AT_ONCE[name] ?? ["", 1];
  const given = Number((agent.env?.[variable] ?? deployment.spec.variables?.[variable])?.value);
  return Number.isInteger(given) && given > 0 ? given : usual;
}

/** Resolves when all have ended, to how each came out. `take` must record its step before it waits for its turn. */
export async function together(
  job: Job,
  { args, clock }: Action,
  take: (action: Action, inTurn: InTurn) => Promise<Json | undefined>,
): Promise<Answer[]> {
  const { default: pLimit } = await import("p-limit");
  const turns = new Map(Object.keys(AT_ONCE).map((name) => [name, pLimit(limitOf(job, name))]));
  const calls = args as unknown as Action[];
  if (!calls.every(({ name }) => turns.has(name))) throw new Error("only agent() and llm() can run side by side");
  return Promise.all(
    calls.map((call, at) =>
      take({ ...call, clock: at === 0 ? clock : [] }, turns.get(call.name) as InTurn).then(
        (value): Answer => ({ value }),
        (error): Answer => ({ error: messageOf(error) }),
      ),
    ),
  );
}
