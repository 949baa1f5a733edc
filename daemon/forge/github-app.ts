// A GitHub App stands in for a person's token. Its own tokens last an hour, so one is asked for before each use.

import { createPrivateKey } from "node:crypto";
import { createAppAuth } from "@octokit/auth-app";
import { request } from "@octokit/request";
import { EXIT, MINUTE, messageOf, sha256, UserError } from "../../guest/support/index.js";
import { ForgeError } from "./forge.js";
import { apiOf, locate } from "./forges.js";
import { sendToForge } from "./http.js";

/** A fetch may take half an hour, and its token must outlast it. */
const LEAST_LIFE_MS = 35 * MINUTE;

interface Installation {
  auth: ReturnType<typeof createAppAuth>;
  installationId: number;
}

const installations = new Map<string, Promise<Installation>>();

/** The library's requests go the way of all others to a forge, and so through the proxy. */
const fetch = async (
  url: string,
  { method, headers, body }: { method: string; headers: Record<string, string>; body?: string },
): Promise<Response> => {
  const reply = await sendToForge(url, { method, headers, body }, new AbortController().signal);
  return new Response(reply.text, {
    status: reply.status,
    headers: { "content-type": "application/json", date: String(reply.headers.date) },
  });
};

async function installationOn(url: string, baseUrl: string, appId: string, key: string): Promise<Installation> {
  const own = request.defaults({ baseUrl, request: { fetch } });
  const privateKey = createPrivateKey(key).export({ type: "pkcs8", format: "pem" }).toString();
  const auth = createAppAuth({ appId, privateKey, request: own });
  const [owner = "", repo = ""] = locate(url).steps.slice(-2);
  const { data } = await own("GET /repos/{owner}/{repo}/installation", {
    owner,
    repo,
    request: { fetch, hook: auth.hook },
  });
  return { auth, installationId: data.id };
}

export async function appTokenFor(url: string, api: string | undefined, id: string, key: string): Promise<string> {
  const baseUrl = apiOf("github", url, api);
  const name = sha256([url, baseUrl, id, key].join("\0"));
  if (!installations.has(name)) installations.set(name, installationOn(url, baseUrl, id, key));
  try {
    const { auth, installationId } = await (installations.get(name) as Promise<Installation>);
    const known = await auth({ type: "installation", installationId });
    const isOld = Date.parse(known.expiresAt) - Date.now() < LEAST_LIFE_MS;
    return (isOld ? await auth({ type: "installation", installationId, refresh: true }) : known).token;
  } catch (error) {
    installations.delete(name);
    const { status, cause } = error as { status?: number; cause?: unknown };
    if (cause instanceof ForgeError) throw cause;
    const why = status === 404 ? `it is not installed on ${locate(url).steps.join("/")}` : messageOf(error);
    throw new UserError(`the GitHub App ${id} got no token: ${why}`, EXIT.failed);
  }
}
