// What the gateway adds to a request, what it holds in memory, and how far a cap is passed.
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { CLI, FAN_OUT, inPackage, META, median, megabytes, peakMegabytes, place, row } from "./rig.mjs";

const STREAMS = 200;
const LONG_MB = 300;
const WIDTH = 64;
const CAP_USD = 10;
/** Each reply of the model `dear` then costs 30 cents. */
const prices = { dear: { input: 3000, output: 0 } };
const EACH_USD = 0.3;

const event = (value) => `data: ${JSON.stringify(value)}\n\n`;
const piece = (content) => event({ choices: [{ delta: { content } }] });
const END = event({ choices: [{ finish_reason: "stop" }], usage: { prompt_tokens: 100, completion_tokens: 20 } });

async function modelServer() {
  const model = { served: 0, held: 0 };
  const answers = {
    short() {},
    slow: () => sleep(200),
    // None ends before all are open, and they stream meanwhile.
    async held(response) {
      model.held++;
      for (let rest = 20; rest > 0; rest -= Number(model.held % STREAMS === 0))
        await sleep(50, response.write(piece("word ")));
    },
    async long(response) {
      const chunk = piece("x".repeat(65_536));
      for (let sent = 0; sent < LONG_MB * 16; sent++) if (!response.write(chunk)) await once(response, "drain");
    },
  };
  const server = createServer(async (request, response) => {
    await once(request.resume(), "end");
    model.served++;
    response.writeHead(200, { "content-type": "text/event-stream" }).write(piece("First"));
    await answers[request.headers["x-answer"]](response);
    response.end(END);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return Object.assign(model, { server, url: `http://127.0.0.1:${server.address().port}/v1` });
}

function project(model) {
  const providers = {
    codex: { command: inPackage("bench/gateway-agent.mjs") },
  };
  const compose = (more) => JSON.stringify({ prices, providers, agents: { a: { driver: { local: {} } } }, ...more });
  const files = {
    "one.js": `${META}return agent(JSON.stringify(args));`,
    "wide.js": FAN_OUT,
    "agent-compose.yml": compose(),
  };
  return { ...place(files, { OPENAI_BASE_URL: model.url, OPENAI_API_KEY: "made-up" }), compose };
}

const order = (args, ...flags) => ["workflow", "run", "one.js", "--args", JSON.stringify(args), ...flags];

async function latency(p, model, where, ...flags) {
  const { result } = await p.json(...order({ work: "latency", direct: model.url, count: 400 }, ...flags));
  const times = JSON.parse(result);
  const [ms, directMs] = [median(times.gateway), median(times.direct)];
  const detail = `${ms.toFixed(2)} ms against ${directMs.toFixed(2)} ms; at best ${Math.min(...times.gateway).toFixed(2)} ms`;
  row(`added to a first byte, ${where}`, (ms - directMs) * 1000, " µs", { goal: 5000, detail });
}

async function overshoot(p, model, where, ...flags) {
  const before = model.served;
  const args = ["--args", JSON.stringify({ calls: WIDTH }), "--concurrency", `${WIDTH}`, ...flags];
  const { runId } = await p.json("workflow", "run", "wide.js", "--detach", ...args);
  const isStill = ({ status, counts }) => status === "parked" && !counts.running;
  while (!isStill(await p.json("workflow", "status", runId))) await sleep(200);
  await p.cli("workflow", "stop", runId);
  const usd = (model.served - before) * EACH_USD;
  const detail = `$${usd.toFixed(2)} under a cap of $${CAP_USD}`;
  row(`past a cap, in requests, ${WIDTH} calls ${where}`, (usd - CAP_USD) / EACH_USD, "x", { goal: 1, detail });
}

export default async function gateway() {
  const model = await modelServer();
  const p = project(model);
  const loads = [
    [`${STREAMS} streams at once`, { work: "streams", count: STREAMS }],
    [`an answer of ${LONG_MB} MB`, { work: "long" }],
  ];
  try {
    await latency(p, model, "on the host");
    for (const [what, args] of loads)
      row(`${what}, a run on the host`, await peakMegabytes(p, [CLI, ...order(args)]), " MB", { goal: 150 });

    await p.cli("up");
    const { pid } = await p.json("status");
    await latency(p, model, "in a sandbox", "--agent", "a");
    for (const [what, args] of loads) {
      await p.cli(...order(args, "--agent", "a"));
      row(`${what}, the daemon's peak`, megabytes(pid, "VmHWM"), " MB", { goal: 150 });
    }

    const providers = { codex: { command: inPackage("bench/gateway-spender.sh") } };
    p.write("agent-compose.yml", p.compose({ providers, budget: { per_run: CAP_USD } }));
    await p.cli("up");
    await overshoot(p, model, "on the host", "--max-cost", `${CAP_USD}`);
    await overshoot(p, model, "in a sandbox", "--agent", "a");
  } finally {
    await p.cli("down").catch(() => undefined);
    await p.cli("daemon", "stop");
    model.server.close().closeAllConnections();
    p.remove();
  }
}
