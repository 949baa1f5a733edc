import { expect, test } from "vitest";
import { WIRES } from "../../../test/rigs/model-wires.js";
import { compactReply } from "./replies.js";

const streamOf = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");

test.each(["responses", "chat", "anthropic"])("%s: the pieces of a text are joined", (wire) => {
  const stream = streamOf(WIRES[wire].events({ id: "r", model: "m", text: "one secret" }));
  expect(stream).toContain('"one s"');
  expect(compactReply(stream)).not.toContain('"one s"');
  expect(compactReply(stream)).toContain('"one secret"');
});

test.each([
  { type: "response.output_item.done", item: { type: "web_search_call" } },
  { type: "content_block_start", content_block: { type: "server_tool_use" } },
  { candidates: [{ groundingMetadata: {} }] },
])("a tool that the service ran leaves no trace: %j", (event) =>
  expect(() => compactReply(streamOf([event]))).toThrow("a tool that the model's service runs"),
);
