import { sha256 } from "../support/hash.js";
import { clip, oneLine } from "../support/text.js";
import type { AgentRequest, Attempt } from "./provider.js";

/** Answers with no key and no process. The same prompt always gets the same answer, and its text says "[mock]". */
export async function mockAttempt({ prompt, schema }: AgentRequest): Promise<Attempt> {
  const seed = sha256(prompt).slice(0, 8);
  if (!schema) return { text: `[mock] reply ${seed} to: ${clip(oneLine(prompt.slice(0, 400)), 120)}` };
  const { sampleOf } = await import("./mock-sample.js");
  return { text: JSON.stringify(sampleOf(schema, seed)) };
}
