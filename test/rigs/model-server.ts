import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

/**
 * A scripted model on loopback, for OpenAI's Responses protocol. `script` gets each request and returns the answer:
 * text, `{ json }`, `{ command }` for a shell tool call, or `{ status, body, headers }` for a refusal.
 */
export async function modelServer(script) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    if (incoming.method !== "POST" || incoming.url !== "/v1/responses") return void response.writeHead(404).end();
    const body = await json(incoming);
    const said = body.input.filter((item) => item.role === "user").at(-1);
    const toolOutput = body.input.findLast((item) => item.type === "function_call_output")?.output;
    const request = {
      headers: incoming.headers,
      body,
      prompt: said.content.map((part) => part.text).join(""),
      toolOutput,
    };
    const id = `r${requests.push(request)}`;
    const answer = await script(request);
    if (answer.status) return void response.writeHead(answer.status, answer.headers).end(JSON.stringify(answer.body));

    const text = typeof answer === "string" ? answer : JSON.stringify(answer.json);
    const item = answer.command
      ? {
          type: "function_call",
          id,
          call_id: id,
          name: "exec_command",
          arguments: JSON.stringify({ cmd: answer.command }),
        }
      : { type: "message", id, role: "assistant", content: [{ type: "output_text", text }] };
    const usage = { input_tokens: 100, output_tokens: 20, total_tokens: 120 };
    const events = [
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}/v1`, requests };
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
