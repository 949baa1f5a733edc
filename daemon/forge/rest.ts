import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { EXIT, MINUTE, messageOf, UserError } from "../../guest/support/index.js";
import { type ForgeAccess, ForgeError, unless } from "./forge.js";
import { type ForgeReply, type ForgeRequest, sendToForge } from "./http.js";

const MAX_PAGES = 1000;
const MAX_RATE_WAIT_MS = 15 * MINUTE;
const MAX_RATE_WAITS = 3;
const MAX_REMEMBERED = 5000;

export const time = z.string().transform((text) => Date.parse(text));
export const words = z
  .string()
  .nullish()
  .transform((text) => text ?? "");

type Query = Record<string, string>;

interface Page<Value> {
  value: Value;
  etag?: string;
  hasNext: boolean;
}

/** A forge's REST API. Each reply is read by a schema, which also drops all that is not needed. */
export class Rest {
  /** A request was redirected. */
  hasMoved = false;
  /** The replies that have an ETag. GitHub does not count a request whose reply has not changed. */
  private readonly remembered = new Map<string, Page<unknown>>();
  private limit?: { until: number; error: ForgeError };

  constructor(
    private readonly access: ForgeAccess,
    private readonly authorization: string,
    private readonly pageSize: Query,
  ) {}

  async get<Value>(path: string, schema: z.ZodType<Value>, query: Query = {}): Promise<Value> {
    return (await this.page(path, schema, query)).value;
  }

  /** It gives nothing where the forge has no such thing. */
  find<Value>(path: string, schema: z.ZodType<Value>): Promise<Value | undefined> {
    return this.get(path, schema).catch(unless(404, 410));
  }

  /**
   * Pages are asked for by number, and not by the address in `Link`, which a server behind a proxy may get wrong.
   * `untilEmpty` is for a list that sends no `Link`.
   */
  async all<Item>(path: string, schema: z.ZodType<Item[]>, query: Query = {}, untilEmpty?: boolean): Promise<Item[]> {
    const items: Item[] = [];
    for (let number = 1; number <= MAX_PAGES; number++) {
      const { value, hasNext } = await this.page(path, schema, { ...query, ...this.pageSize, page: String(number) });
      items.push(...value);
      if (untilEmpty ? value.length === 0 : !hasNext) return items;
    }
    throw new UserError(`the forge's list ${path} has more than ${MAX_PAGES} pages`, EXIT.failed);
  }

  async write<Value>(method: string, path: string, body: object, schema: z.ZodType<Value>): Promise<Value> {
    return this.read(path, await this.send(path, { method, body: JSON.stringify(body) }), schema);
  }

  /** A log may have expired, or need a scope that the token lacks. */
  async log(path: string): Promise<string | undefined> {
    return (await this.send(path, { isLog: true }).catch(unless(403, 404, 410)))?.text;
  }

  private async page<Value>(path: string, schema: z.ZodType<Value>, query: Query): Promise<Page<Value>> {
    const address = [path, new URLSearchParams(query).toString()].filter(Boolean).join("?");
    const before = this.remembered.get(address) as Page<Value> | undefined;
    const reply = await this.send(address, { headers: before?.etag ? { "if-none-match": before.etag } : {} });
    const { etag, link } = reply.headers;
    const page =
      before && reply.status === 304
        ? // A full page can get a next one and stay as it was.
          { ...before, hasNext: link ? hasNext(link) : before.hasNext || this.isFull(before.value) }
        : { value: this.read(path, reply, schema), etag, hasNext: hasNext(link) };
    this.remembered.delete(address);
    if (page.etag) this.remembered.set(address, page);
    if (this.remembered.size > MAX_REMEMBERED) this.remembered.delete(String(this.remembered.keys().next().value));
    return page;
  }

  private isFull(value: unknown): boolean {
    return Array.isArray(value) && value.length >= Number(Object.values(this.pageSize)[0]);
  }

  private read<Value>(path: string, { text }: ForgeReply, schema: z.ZodType<Value>): Value {
    try {
      return schema.parse(JSON.parse(text));
    } catch (error) {
      const why = error instanceof z.ZodError ? z.prettifyError(error) : messageOf(error);
      throw new ForgeError(this.access.api, 200, `its reply to ${path} cannot be read: ${why}`);
    }
  }

  private async send(path: string, request: ForgeRequest): Promise<ForgeReply> {
    const { api, signal, failsAtLimit } = this.access;
    const headers = {
      authorization: this.authorization,
      accept: "application/json",
      "content-type": "application/json",
      ...request.headers,
    };
    for (let waits = 0; ; waits++) {
      const waitMs = (this.limit?.until ?? 0) - Date.now();
      if (waits > MAX_RATE_WAITS || waitMs > (failsAtLimit ? 0 : MAX_RATE_WAIT_MS)) throw this.limit?.error;
      if (waitMs > 0) await sleep(waitMs, undefined, { signal });
      const reply = await sendToForge(api + path, { ...request, headers }, signal);
      this.hasMoved ||= reply.wasRedirected && !request.isLog;
      if (reply.status < 300 || reply.status === 304) return reply;
      const until = endOfLimit(reply);
      if (until === undefined) throw new ForgeError(api, reply.status, reply.text);
      this.limit = { until, error: new ForgeError(api, 429, `until ${new Date(until).toISOString()}. ${reply.text}`) };
    }
  }
}

const hasNext = (link: string | string[] = ""): boolean => String(link).includes('rel="next"');

/** Returns nothing for a reply that is no rate limit. GitHub sends its limits as 403 too. */
function endOfLimit({ status, headers, text }: ForgeReply): number | undefined {
  const isUsedUp = headers["x-ratelimit-remaining"] === "0";
  if (status !== 429 && !(status === 403 && (isUsedUp || /rate limit/i.test(text)))) return undefined;
  const after = Date.now() + Number(headers["retry-after"]) * 1000;
  const reset = isUsedUp ? Math.max(Number(headers["x-ratelimit-reset"]) * 1000, Date.now() + 1000) : Number.NaN;
  return [after, reset].find(Number.isFinite) ?? Date.now() + MINUTE;
}
