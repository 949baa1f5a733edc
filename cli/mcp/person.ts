import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { plain } from "../../guest/support/index.js";

/** People take their time. The protocol's own limit is a minute. */
const ANSWER_WAIT_MS = 3_600_000;

/** This goes with the `command` of a reply, where the client cannot ask. */
export const FOR_THE_USER = "Give the user this command to run in their own terminal, and do not run it yourself.";

/** Asks the person at the client, past the model. Resolves to nothing if they do not choose. */
export type Person = (message: string, choices: string[]) => Promise<string | undefined>;

/** Gives nothing for a client that cannot ask. */
export function personAt({ server }: McpServer, signal: AbortSignal): Person | undefined {
  if (!server.getClientCapabilities()?.elicitation?.form) return undefined;
  return async (message, choices) => {
    const answer = { type: "string", title: "Answer", enum: choices } as const;
    const { action, content } = await server.elicitInput(
      { message: plain(message), requestedSchema: { type: "object", properties: { answer }, required: ["answer"] } },
      { signal, timeout: ANSWER_WAIT_MS },
    );
    return action === "accept" ? choices.find((choice) => choice === content?.answer) : undefined;
  };
}
