import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { forgeOf } from "../../daemon/forge/forges.js";
import { serve } from "./model-server.js";

/** A forge whose server is `reply`. That gives a body, or `[status, body, headers]`. */
export async function forgeAt(name, reply, { path = "team/app", ...choice } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const url = new URL(request.url, `http://${request.headers.host}`);
    const body = await text(request);
    requests.push({ method: request.method, url, body: body ? JSON.parse(body) : undefined, headers: request.headers });
    const given = reply(request.method, url, requests.length, request.headers);
    const [status, value, headers] = typeof given[0] === "number" ? given : [200, given];
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(typeof value === "string" ? value : JSON.stringify(value));
  });
  const url = `http://127.0.0.1:${await serve(server)}/${path}.git`;
  const { signal } = new AbortController();
  return { requests, forge: await forgeOf({ url, forge: name, tokenFor: () => "made-up", ...choice }, signal) };
}
