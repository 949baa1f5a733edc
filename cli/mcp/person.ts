import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { plain } from "../../guest/support/index.js";

/** People take their time. The protocol's own limit is a minute. */
const ANSWER_WAIT_MS = 3_600_000;

/** This goes with the `command` of a reply, where the client cannot ask. */
export const FOR_THE_USER = "Give the user this command to run in their own terminal, and do not run it yourself.";

/** Asks the person at the client, past the model. Resolves to nothing if they do not choose. `box` is the title of a text box. */
export type Person = (
  message: string,
  choices: string[],
  box?: string,
) => Promise<{ choice: string; words?: string } | undefined>;

/** Gives nothing for a client that cannot ask. */
export function personAt({ server }: McpServer, signal: AbortSignal): Person | undefined {
  if (!server.getClientCapabilities()?.elicitation?.form) return undefined;
  return async (message, choices, box) => {
    const answer = { type: "string", title: "Answer", enum: choices } as const;
    const properties = { answer, ...(box && { words: { type: "string", title: box } as const }) };
    const { action, content } = await server.elicitInput(
      { message: plain(message), requestedSchema: { type: "object", properties, required: ["answer"] } },
      { signal, timeout: ANSWER_WAIT_MS },
    );
    const choice = action === "accept" ? choices.find((one) => one === content?.answer) : undefined;
    return choice === undefined ? undefined : { choice, words: box && String(content?.words ?? "") };
  };
}
