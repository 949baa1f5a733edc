import { once } from "node:events";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { serve } from "../../test/rigs/model-server.js";
import { exchange } from "./exchange.js";
import { pricerOf } from "./prices.js";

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
