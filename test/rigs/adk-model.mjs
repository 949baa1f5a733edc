import { BaseLlm, LlmAgent } from "@google/adk";

/** A real ADK agent on a model that is `answer`, from the last message's text. A reply costs 10 tokens. */
export function stubAgent(name, answer, more = {}) {
  class Stub extends BaseLlm {
    async *generateContentAsync({ contents }) {
      const text = await answer(contents.at(-1).parts[0].text);
      const usageMetadata = { promptTokenCount: 7, candidatesTokenCount: 3 };
      yield { content: { role: "model", parts: [{ text }] }, usageMetadata };
    }
  }
  return new LlmAgent({ name, model: new Stub({ model: "stub" }), ...more });
}
