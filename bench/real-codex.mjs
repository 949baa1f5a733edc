// The real Codex and a scripted model, in a network namespace where they can reach nothing else.
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { inPackage, place } from "./rig.mjs";

const UNSHARE = ["--net", ...(process.getuid() === 0 ? [] : ["--map-root-user"])];

/** Runs a module's default export in such a namespace. */
export function offline(url, ...args) {
  const code = `await (await import(${JSON.stringify(url)})).default(...${JSON.stringify(args)})`;
  const { status } = spawnSync("unshare", [...UNSHARE, process.execPath, "--input-type=module", "-e", code], {
    stdio: "inherit",
  });
  if (status !== 0) throw new Error(`${url} exited with ${status}`);
}

/** `stepsFor` takes a request's text and gives the commands to run in turn. `answerTo` gives the reply that follows them. */
export async function codexPlace(files, stepsFor, answerTo) {
  execFileSync("ip", ["link", "set", "lo", "up"]);
  const model = { requests: 0, bytes: 0 };
  const server = createServer(async (request, response) => {
    const { input } = await json(request);
    const outputs = input.filter(({ type }) => type === "function_call_output");
    const prompt = input
      .findLast(({ role }) => role === "user")
      .content.map(({ text }) => text)
      .join("");
    const [id, cmd] = [`id_${++model.requests}`, stepsFor(prompt)[outputs.length]];
    const item = cmd
      ? { type: "function_call", id, call_id: id, name: "exec_command", arguments: JSON.stringify({ cmd }) }
      : { type: "message", id, role: "assistant", content: [{ type: "output_text", text: answerTo(prompt) }] };
    const usage = { input_tokens: 100, output_tokens: 20, total_tokens: 120 };
    const events = [
      { type: "response.created", response: { id } },
      { type: "response.output_item.done", item },
      { type: "response.completed", response: { id, usage } },
    ];
    const reply = events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");
    model.bytes += reply.length + (outputs.at(-1)?.output.length ?? 0);
    response.writeHead(200, { "content-type": "text/event-stream" }).end(reply);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const p = place(files, {
    CODEX_BIN: inPackage("test/programs/node_modules/.bin/codex"),
    OPENAI_BASE_URL: `http://127.0.0.1:${server.address().port}/v1`,
    OPENAI_API_KEY: "dummy-key",
  });
  return { ...p, model };
}
