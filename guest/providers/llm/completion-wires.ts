import type { Wire } from "../../meter/protocols.js";

type Parts = { text?: string; thought?: boolean }[];

/** The fields of all four protocols' replies. */
interface Reply {
  id?: string;
  model?: string;
  status?: string;
  incomplete_details?: { reason?: string };
  output?: { type?: string; content?: Parts }[];
  choices?: { message?: { content?: string }; finish_reason?: string }[];
  content?: Parts;
  stop_reason?: string;
  responseId?: string;
  modelVersion?: string;
  candidates?: { content?: { parts?: Parts }; finishReason?: string }[];
}

interface CompletionWire {
  ask(model: string, prompt: string): { path: string; body: object; headers?: Record<string, string> };
  read(reply: Reply): { text?: string; model?: string; responseId?: string; finishReason?: string };
}

/** Anthropic's protocol needs a limit. */
const MAX_OUTPUT_TOKENS = 8192;

const joined = (parts: Parts = []): string => parts.map((part) => (part.thought ? "" : (part.text ?? ""))).join("");

/** One request and its reply, not streamed, in each protocol. */
export const COMPLETION_WIRES: Record<Wire, CompletionWire> = {
  responses: {
    ask: (model, text) => ({
      path: "/responses",
      body: { model, input: [{ role: "user", content: [{ type: "input_text", text }] }], store: false },
    }),
    read: ({ id, model, status, incomplete_details, output }) => ({
      text: joined(output?.flatMap((item) => (item.type === "message" && item.content) || [])),
      model,
      responseId: id,
      finishReason: incomplete_details?.reason ?? status,
    }),
  },
  chat: {
    ask: (model, content) => ({ path: "/chat/completions", body: { model, messages: [{ role: "user", content }] } }),
    read: ({ id, model, choices }) => ({
      text: choices?.[0]?.message?.content ?? "",
      model,
      responseId: id,
      finishReason: choices?.[0]?.finish_reason,
    }),
  },
  anthropic: {
    ask: (model, content) => ({
      path: "/v1/messages",
      headers: { "anthropic-version": "2023-06-01" },
      body: { model, max_tokens: MAX_OUTPUT_TOKENS, messages: [{ role: "user", content }] },
    }),
    read: ({ id, model, content, stop_reason }) => ({
      text: joined(content),
      model,
      responseId: id,
      finishReason: stop_reason,
    }),
  },
  gemini: {
    ask: (model, text) => ({
      path: `/v1beta/models/${encodeURIComponent(model)}:generateContent`,
      body: { contents: [{ role: "user", parts: [{ text }] }] },
    }),
    read: ({ responseId, modelVersion, candidates }) => ({
      text: joined(candidates?.[0]?.content?.parts),
      model: modelVersion,
      responseId,
      finishReason: candidates?.[0]?.finishReason,
    }),
  },
};
