import type { Usage } from "../../journal/events.js";
import type { JsonObject } from "../../support/json.js";

/** An agent that runs in a worker's own process, and not in a sandbox. It must give up when `signal` aborts. */
export type Profile = (call: {
  prompt: string;
  schema?: JsonObject;
  signal: AbortSignal;
}) => Promise<{ text: string; usage?: Usage }>;

/** By the name that a call gives as its `agentType`, or a run as its `--agent`. */
export type Profiles = Record<string, Profile>;
