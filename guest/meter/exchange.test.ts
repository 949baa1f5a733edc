import { once } from "node:events";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { serve } from "../../test/rigs/model-server.js";
import { exchange } from "./exchange.js";
import { loadPricer, pricerOf } from "./prices.js";

const START = `data: ${JSON.stringify({ model: "m", choices: [{ delta: { content: "x".repeat(400) } }] })}\n\n`;
const STOP = `data: ${JSON.stringify({ choices: [{ finish_reason: "stop" }] })}\n\n`;

async function through(answer, { onChunk = () => {}, signal = new AbortController().signal } = {}) {
  const baseUrl = `http://127.0.0.1:${await serve(createServer((_request, response) => answer(response)))}`;
  const [chunks, records] = [[], []];
  const body = Buffer.from(JSON.stringify({ model: "m", messages: "y".repeat(3973) }));
  await exchange(
    { protocol: "openai", upstream: { baseUrl }, method: "POST", path: "/chat/completions", headers: {}, body, signal },
    { pricer: async () => pricerOf({ m: { input: 1000, output: 1000 } }), record: (one) => records.push(one) },
    { head() {}, write: (chunk) => void onChunk(chunks.push(chunk)) },
  ).catch(() => {});
  expect(records).toHaveLength(1);
  return { ...records[0], passed: Buffer.concat(chunks) };
}

test.each([Buffer.from([0x1f, 0x8b, 0xff, 0, 10, 10]), Buffer.from('{"answer": 1}'), Buffer.from(START + STOP)])(
  "reply %# tells no usage: it passes unchanged, is marked, and counts against a cap",
  async (bytes) => {
    const { passed, usage, failure } = await through((response) => response.end(bytes));
    expect([passed, failure]).toEqual([bytes, undefined]);
    expect(usage).toMatchObject({ inputTokens: 0, unmetered: true, assumedUsd: expect.toSatisfy((usd) => usd >= 1) });
  },
);

const ESTIMATED = { inputTokens: 1000, cachedInputTokens: 0, outputTokens: 100, costUsd: 1.1, estimated: true };

test("a stream that ends early is estimated", async () => {
  expect(await through((response) => response.end(START))).toMatchObject({
    usage: ESTIMATED,
    failure: { code: "cut-off" },
    wasDropped: false,
  });
});

test("a stream that its reader drops is estimated, and ended at the service too", async () => {
  const reader = new AbortController();
  let closed: Promise<unknown> | undefined;
  const answer = (response) => {
    closed = once(response, "close");
    response.write(START);
  };
  expect(await through(answer, { signal: reader.signal, onChunk: () => reader.abort() })).toMatchObject({
    usage: ESTIMATED,
    wasDropped: true,
  });
  await closed;
});

async function metered(path, request, ...events) {
  const reply = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
  const baseUrl = `http://127.0.0.1:${await serve(createServer((_request, response) => response.end(reply)))}`;
  const [body, { signal }, records] = [Buffer.from(JSON.stringify(request)), new AbortController(), []];
  await exchange(
    { protocol: "openai", upstream: { baseUrl }, method: "POST", path, headers: {}, body, signal },
    { pricer: () => loadPricer({}), record: (one) => records.push(one) },
    { head() {}, write: () => undefined },
  );
  return records[0];
}

test.each([
  [undefined, "default", 0.2],
  [undefined, "priority", 0.4],
  ["flex", undefined, 0.1],
  ["priority", "default", 0.2],
])("a request for the tier %s that is served as %s costs $%s", async (asked, served, costUsd) => {
  const response = { service_tier: served, usage: { input_tokens: 100_000, output_tokens: 0 } };
  const request = { model: "gpt-6-sol", service_tier: asked };
  const { usage } = await metered("/responses", request, { type: "response.completed", response });
  expect([usage.costUsd, usage.estimated]).toEqual([costUsd, undefined]);
});

// For so much input, Opus 5 takes $0.50 and Fable 5 takes $1.
const step = (type, more = {}) => ({ type, input_tokens: 100_000, output_tokens: 0, ...more });
test.each([
  ["fast mode", { speed: "fast" }, { costUsd: 1, estimated: true }],
  ["one message", { iterations: [step("message")] }, { costUsd: 0.5, inputTokens: 100_000 }],
  ["a compaction", { iterations: [step("compaction"), step("message")] }, { costUsd: 1, inputTokens: 200_000 }],
  [
    "an advisor",
    {
      input_tokens: 200_000,
      iterations: [step("message"), step("advisor_message", { model: "claude-fable-5" }), step("message")],
    },
    { costUsd: 2, inputTokens: 300_000 },
  ],
  [
    "a fallback after a model that wrote nothing",
    {
      iterations: [step("message", { model: "claude-fable-5" }), step("fallback_message", { model: "claude-opus-5" })],
    },
    { costUsd: 0.5 },
  ],
])("Anthropic's usage is priced with %s", async (_name, more, expected) => {
  const start = { type: "message_start", message: { model: "claude-opus-5", usage: { input_tokens: 100_000 } } };
  const end = { type: "message_delta", delta: { stop_reason: "end_turn" }, usage: more };
  expect((await metered("/v1/messages", {}, start, end)).usage).toMatchObject(expected);
});

test("a request with its tools among the input is a turn, whose cut stream fails the call", async () => {
  const input = [{ type: "additional_tools", tools: [{ name: "exec" }] }];
  const cut = { type: "response.created", response: {} };
  expect(await metered("/responses", { input }, cut)).toMatchObject({ isTurn: true, failure: { code: "cut-off" } });
  expect(await metered("/responses", { input: [{ type: "message" }] }, cut)).toMatchObject({ isTurn: false });
});
