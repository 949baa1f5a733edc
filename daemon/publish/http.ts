import { clip, EXIT, UserError } from "../../guest/support/index.js";
import { REQUEST_WAIT_MS } from "./forge.js";

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 307, 308];

/** The forge points to an address to which the token is not sent. */
export class Moved extends UserError {}

/**
 * Sends one request to a forge. A renamed repository redirects, and `fetch` would then repeat a POST as a GET, which
 * succeeds and writes nothing. So a redirect is followed here, with the same method, and only on the same server.
 */
export async function sendToForge(address: string, init: RequestInit, signal: AbortSignal): Promise<Response> {
  const limit = AbortSignal.any([signal, AbortSignal.timeout(REQUEST_WAIT_MS)]);
  const { origin } = new URL(address);
  for (let [url, count] = [new URL(address), 0]; ; count++) {
    const response = await fetch(url, { ...init, redirect: "manual", signal: limit });
    const location = REDIRECTS.includes(response.status) && response.headers.get("location");
    if (!location) return response;
    await response.body?.cancel();
    url = new URL(location, url);
    if (url.origin !== origin || count === MAX_REDIRECTS)
      throw new Moved(
        `the forge at ${origin} redirects to ${clip(url.origin + url.pathname, 300)}: if the repository has moved, give its new address`,
        EXIT.failed,
      );
  }
}
