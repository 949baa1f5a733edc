import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../guest/support/index.js";
import { type ForgeAccess, ForgeError, MAX_RATE_WAIT_S, MAX_RATE_WAITS } from "./forge.js";
import { Moved, sendToForge } from "./http.js";

const MAX_PAGES = 1000;

/** The little of HTTP that GitLab and Gitea need: JSON, pages by `Link`, and `Retry-After`. */
export class Rest {
  constructor(
    private readonly access: ForgeAccess,
    private readonly authorization: string,
  ) {}

  async ask<Reply>(method: string, path: string, body?: object): Promise<Reply> {
    return (await (await this.send(method, path, body)).json()) as Reply;
  }

  /** It gives nothing where the forge has no such thing. */
  find<Reply>(path: string): Promise<Reply | undefined> {
    return this.ask<Reply>("GET", path).catch((error) => (error.status === 404 ? undefined : Promise.reject(error)));
  }

  /** Pages are asked for by number, and not by the address in `Link`, which a server behind a proxy may get wrong. */
  async all<Item>(path: string, query: Record<string, string>): Promise<Item[]> {
    const items: Item[] = [];
    for (let page = 1; page <= MAX_PAGES; page++) {
      const response = await this.send("GET", `${path}?${new URLSearchParams({ ...query, page: String(page) })}`);
      items.push(...((await response.json()) as Item[]));
      if (!/rel="next"/.test(response.headers.get("link") ?? "")) break;
    }
    return items;
  }

  private async send(method: string, path: string, body?: object): Promise<Response> {
    const { api, signal } = this.access;
    const headers = {
      authorization: this.authorization,
      accept: "application/json",
      "content-type": "application/json",
    };
    for (let waits = 0; ; waits++) {
      const init = { method, headers, body: body && JSON.stringify(body) };
      const response = await sendToForge(api + path, init, signal).catch((error) => {
        signal.throwIfAborted();
        throw error instanceof Moved ? error : new ForgeError(api, undefined, messageOf(error.cause ?? error));
      });
      if (response.ok) return response;
      const [said, seconds] = [await response.text(), Number(response.headers.get("retry-after") ?? 60)];
      if (response.status !== 429 || waits === MAX_RATE_WAITS || !(seconds <= MAX_RATE_WAIT_S))
        throw new ForgeError(api, response.status, said);
      await sleep(seconds * 1000, undefined, { signal });
    }
  }
}
