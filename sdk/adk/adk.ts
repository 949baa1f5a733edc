import type { Event, NodeContext } from "@google/adk";
import type { Json } from "../../guest/support/index.js";
import { codeOf } from "../../guest/support/index.js";

/** It is optional, since it weighs 150 MB. */
export const adk: typeof import("@google/adk") = await import("@google/adk").catch((error) => {
  if (codeOf(error) !== "ERR_MODULE_NOT_FOUND") throw error;
  throw new Error("agent-compose/adk needs Google's ADK. Beside agent-compose, run: npm install @google/adk");
});

/** An agent, a workflow, a tool or a function: whatever `ctx.runNode` takes. */
export type AdkNode = Parameters<NodeContext["runNode"]>[0];

/** A user's message reaches the first node as text, also when it holds JSON. */
export function inputOf(given: unknown): Json {
  if (typeof given !== "string") return (given ?? null) as Json;
  try {
    return JSON.parse(given);
  } catch {
    return given;
  }
}

export const textOf = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

export function eventOf(ctx: NodeContext, author: string, text: string, more: Partial<Event>): Event {
  const content = { role: "model", parts: [{ text }] };
  return adk.createEvent({ author, invocationId: ctx.invocationId, branch: ctx.branch, content, ...more });
}

/** Returned as a plain value, a `null` would emit nothing, and the last child's output would pass for the result. */
export function outputEvent(ctx: NodeContext, author: string, output: Json): Event {
  return eventOf(ctx, author, textOf(output), { output });
}
