import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { strictModeObjection, WIRES } from "./model-wires.js";

/** Listens on loopback until the test ends, and resolves to the port. */
export async function serve(server, address = "127.0.0.1") {
  await once(server.listen(0, address), "listening");
  onTestFinished(() => {
    server.closeAllConnections?.();
    server.close();
  });
  return server.address().port;
}

/**
 * A scripted model on loopback, for all four protocols. `script` gets each request and returns the answer: text,
 * `{ json }`, `{ command }` for a shell tool call, `{ tool, input }` for another, a list of such calls, `{ status, body, headers }` for a
 * refusal, or `{ text, cut: true }` for a stream that ends early. `{ text, limit: true }` stops at the output limit. With `{ text, pause }` it waits for that promise
 * after its first event, and with `{ text, lingers: true }` it leaves the stream open after its last.
 */
export async function modelServer(script) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { pathname } = new URL(incoming.url, "http://model");
    const [name, wire] = Object.entries(WIRES).find(([, { path }]) => path.test(pathname)) ?? [];
    if (incoming.method !== "POST" || !wire) return void response.writeHead(404).end();
    const body = await json(incoming);
    const read = wire.read(body);
    const model = body.model ?? wire.path.exec(pathname)[1];
    const request = {
      ...read,
      toolOutput: read.toolOutputs.at(-1),
      wire: name,
      model,
      headers: incoming.headers,
      body,
    };
    const id = `r${requests.push(request)}`;
    const objection = body.text?.format?.strict && strictModeObjection(body.text.format.schema);
    const answer = objection ? refusal(400, `Invalid schema: ${objection}`) : await script(request);
    const asJson = { "content-type": "application/json" };
    if (answer.status) {
      return void response.writeHead(answer.status, { ...asJson, ...answer.headers }).end(JSON.stringify(answer.body));
    }

    const parts = [answer].flat().map((one) => replyOf(one, wire, request.tools));
    const calls = parts[0].tool && parts.map((call, at) => ({ ...call, id: at === 0 ? id : `${id}-${at}` }));
    const reply = { id, model, ...parts[0], calls };
    if (!body.stream && !pathname.includes(":stream")) {
      if (answer.cut) return void response.destroy();
      return void response.writeHead(200, asJson).end(JSON.stringify(wire.whole(reply)));
    }
    const [first, ...rest] = wire.events(reply).map(asEvent);
    response.writeHead(200, { "content-type": "text/event-stream" }).write(first);
    await answer.pause;
    if (answer.lingers) response.write(rest.join(""));
    else response.end(answer.cut ? "" : rest.join(""));
  });
  const origin = `http://127.0.0.1:${await serve(server)}`;
  const url = `${origin}/v1`;
  /** The variables that point every provider here. */
  const env = (key = "dummy-key") => ({
    OPENAI_BASE_URL: url,
    ANTHROPIC_BASE_URL: origin,
    GOOGLE_GEMINI_BASE_URL: origin,
    OPENAI_API_KEY: `${key}-openai`,
    ANTHROPIC_API_KEY: `${key}-anthropic`,
    GEMINI_API_KEY: `${key}-gemini`,
  });
  return { server, origin, url, requests, env };
}

export const refusal = (status, message, headers = {}) => ({
  status,
  headers,
  body: { error: { code: status, message } },
});

function replyOf(answer, wire, tools) {
  if (typeof answer === "string") return { text: answer };
  if (answer.command) return wire.shell(answer.command, tools);
  if (!("json" in answer)) return answer;
  // Claude Code asks for a value as the input of a tool.
  return tools.includes("StructuredOutput")
    ? { tool: "StructuredOutput", input: answer.json }
    : { text: JSON.stringify(answer.json) };
}

function asEvent(event) {
  return `${event.type ? `event: ${event.type}\n` : ""}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;
}

/** Answers the incident sample with three hypotheses and two follow-ups. */
export function incidentModel({ prompt }) {
  if (prompt.startsWith("List the distinct causes")) {
    return { json: { hypotheses: ["cache", "database", "network"].map((cause) => ({ cause, howToCheck: "look" })) } };
  }
  if (prompt.startsWith("Weigh these findings")) {
    return { json: { assessment: "the cache", followUps: [{ question: "when?" }, { question: "where?" }] } };
  }
  if (prompt.startsWith("Write the incident report")) return `# Report ${crypto.randomUUID()}`;
  return { json: { verdict: "supported", evidence: "seen" } };
}
