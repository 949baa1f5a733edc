#!/usr/bin/env node
// Stands in for Codex, and does what its prompt orders through the gateway. Its answer is what it measured.
import { once } from "node:events";
import { request } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

if (process.argv[2] === "debug") process.exit(1);

const { work, direct, count } = await json(process.stdin);
const gateway = process.env.OPENAI_BASE_URL;
// About as large as a coding agent's first request.
const content = "word ".repeat(10_000);

async function open(base, answer) {
  const headers = { authorization: `Bearer ${process.env.OPENAI_API_KEY}`, "x-answer": answer };
  const body = JSON.stringify({ model: "gpt-5", stream: true, messages: [{ role: "user", content }] });
  const began = performance.now();
  const [reply] = await once(request(`${base}/chat/completions`, { method: "POST", headers }).end(body), "response");
  await once(reply, "readable");
  const ms = performance.now() - began;
  await once(reply.resume(), "end");
  if (reply.statusCode !== 200) throw new Error(`status ${reply.statusCode}`);
  return ms;
}

const WORK = {
  async latency() {
    const times = { direct: [], gateway: [] };
    for (let turn = 0; turn < count; turn++) {
      times.direct.push(await open(direct, "short"));
      times.gateway.push(await open(gateway, "short"));
      await sleep(10); // An agent runs a tool here, while the gateway does its bookkeeping.
    }
    return times;
  },
  streams: () => Promise.all(Array.from({ length: count }, () => open(gateway, "held"))),
  long: () => open(gateway, "long"),
};

const text = JSON.stringify(await WORK[work]());
console.log(JSON.stringify({ type: "item.completed", item: { type: "agent_message", text } }));
console.log(JSON.stringify({ type: "turn.completed" }));
