import type { NodeContext } from "@google/adk";
import type { Profile, Profiles } from "../../guest/executors/temporal/index.js";
import { addUsage, NO_USAGE } from "../../guest/journal/index.js";
import { withSchemaInstructions } from "../../guest/providers/schema/index.js";
import { type AdkNode, adk, textOf } from "./adk.js";

const USER = "agent-compose";

/** For the module that `agent-compose worker --profiles` names. Each call is one run of its agent, in a new session. */
export function adkProfiles(agents: Record<string, AdkNode>): Profiles {
  return Object.fromEntries(Object.entries(agents).map(([name, agent]) => [name, profileOf(agent)]));
}

function profileOf(agent: AdkNode): Profile {
  return async ({ prompt, schema, signal }) => {
    let output: unknown;
    const dynamicEntry = async (ctx: NodeContext, message: unknown): Promise<void> => {
      ({ output } = await ctx.runNode(agent, message));
    };
    const runner = new adk.InMemoryRunner({ agent: new adk.Workflow({ name: "profile", dynamicEntry }) });
    const { id } = await runner.sessionService.createSession({ appName: runner.appName, userId: USER });
    const newMessage = { role: "user", parts: [{ text: schema ? withSchemaInstructions(prompt, schema) : prompt }] };
    let usage = NO_USAGE;
    for await (const event of runner.runAsync({ userId: USER, sessionId: id, newMessage, abortSignal: signal })) {
      const counts = event.partial ? undefined : event.usageMetadata;
      usage = addUsage(usage, {
        inputTokens: counts?.promptTokenCount ?? 0,
        cachedInputTokens: counts?.cachedContentTokenCount ?? 0,
        outputTokens: (counts?.candidatesTokenCount ?? 0) + (counts?.thoughtsTokenCount ?? 0),
      });
    }
    if (output !== undefined && output !== "") return { text: textOf(output), usage };
    signal.throwIfAborted();
    throw new Error("it gave no output");
  };
}
