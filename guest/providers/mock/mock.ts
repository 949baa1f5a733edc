import { setTimeout as sleep } from "node:timers/promises";
import { writeFiles } from "../../support/files.js";
import { sha256 } from "../../support/hash.js";
import { clip, oneLine } from "../../support/text.js";
import type { AgentRequest, Attempt, AttemptHooks } from "../provider.js";

/** Answers with no key and no process. The same prompt always gets the same answer, and its text says "[mock]". */
export async function mockAttempt(request: AgentRequest, hooks?: AttemptHooks): Promise<Attempt> {
  const {
    prompt,
    schema,
    timeoutMs = Infinity,
    mockReply: { text, failure, delayMs, tokens, tools = 0, files } = {},
  } = request;
  if (delayMs) await sleep(Math.min(delayMs, timeoutMs, 2 ** 31 - 1), undefined, { signal: hooks?.signal });
  if (delayMs && delayMs > timeoutMs)
    return { failure: { code: "timeout", message: `mock did not finish within ${timeoutMs} ms` } };
  for (let used = 0; used < Math.min(tools, 1000); used++) hooks?.onActivity({ kind: "tool", text: "[mock] tool" });
  if (files) {
    hooks?.onActivity({ kind: "tool", text: `[mock] write ${Object.keys(files).join(", ")}` });
    writeFiles(request.cwd, files);
  }
  if (tokens) hooks?.onUsage({ inputTokens: tokens, cachedInputTokens: 0, outputTokens: 0, costUsd: 0 });
  if (failure) return { failure };
  if (text !== undefined) return { text };

  const seed = sha256(prompt).slice(0, 8);
  if (!schema) return { text: `[mock] reply ${seed} to: ${clip(oneLine(prompt.slice(0, 400)), 120)}` };
  const { sampleOf } = await import("./sample.js");
  return { text: JSON.stringify(sampleOf(schema, seed)) };
}
