import { createHmac } from "node:crypto";
import { type Context, Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { JsonObject } from "../../../guest/support/index.js";
import { canonicalJson, isObject, messageOf, parseJson, readBody } from "../../../guest/support/index.js";
import { matchesTopic, TOPIC, TOPIC_RULE, type WebhookSpec } from "../../compose/topics.js";
import type { Services } from "../../projects/services.js";
import { QueueFull } from "../../scheduler/queue.js";
import type { EventRow } from "../../store/events.js";
import { bearerOf, isSameSecret } from "../secrets.js";

const DELIVERY_HEADERS = ["idempotency-key", "x-github-delivery", "x-gitlab-event-uuid", "x-request-id"];
const SECRET_NAME = /auth|cookie|token|secret|signature|password|api-?key/i;
const MINUTE_MS = 60_000;
/** GitLab sends the secret itself in this header, and no signature. */
const GITLAB_SECRET = "x-gitlab-token";

interface Hook extends WebhookSpec {
  project: string;
  name: string;
}

class Refusal extends Error {
  constructor(
    readonly status: ContentfulStatusCode,
    message: string,
  ) {
    super(message);
  }
}

/** Turns deliveries into events. Each is stored, with the jobs that it fires, before its sender is answered. */
export function webhookRoutes(services: Services): Hono {
  const { store, logger } = services;
  const limiter = new RateLimiter();
  const hooksFor = (topic: string): Hook[] =>
    store.projects
      .allActive()
      .flatMap(({ name: project, spec }) =>
        Object.entries(spec.webhooks ?? {}).map(([name, hook]) => ({ ...hook, project, name })),
      )
      .filter((hook) => hook.enabled && matchesTopic(hook.topic ?? `webhook.${hook.name}`, topic));

  return new Hono()
    .post("/webhooks/:topic", async (context) => {
      const topic = checkedTopic(context.req.param("topic"));
      const candidates = hooksFor(topic);
      if (candidates.length === 0) throw new Refusal(404, `no project that is up has a webhook for ${topic}`);
      // A token is checked before the body is read. A signature can only be checked after.
      const possible = candidates.filter((hook) => !hook.token || hasToken(context, hook));
      const bytes =
        possible.length > 0 && (await bodyOf(context, Math.max(...possible.map((hook) => hook.body_limit_bytes))));
      const proven = possible.filter((hook) => hook.token || (bytes && isSigned(context, hook, bytes)));
      if (!bytes || proven.length === 0) throw new Refusal(401, "the token or the signature is missing or wrong");

      const hooks = proven.filter(
        (hook, index) => proven.findIndex(({ project }) => project === hook.project) === index,
      );
      for (const hook of hooks) {
        if (bytes.length > hook.body_limit_bytes) throw tooLarge(hook.body_limit_bytes);
        limiter.count(hook);
      }
      const body = parseBody(context, bytes);
      // GitHub sends it when a webhook is made, to see that it is answered.
      if (context.req.header("x-github-event") === "ping") return context.json({ accepted: true, ping: true });
      if (services.disk.trouble()) throw new Refusal(503, "the daemon's disk is full");
      const [event] = store.db.durably(() => hooks.map((hook) => deliver(services, context, hook, topic, body)));
      for (const { project } of hooks) services.subjects.hear(project, body);
      const { id: event_id, sequence, correlation_id, topic: published } = event as EventRow;
      return context.json({ accepted: true, topic: published, event_id, sequence, correlation_id }, 202);
    })
    .onError((error, context) => {
      const status = error instanceof Refusal ? error.status : error instanceof QueueFull ? 503 : 500;
      if (status >= 500) logger.error({ err: error }, "could not take a webhook");
      if (status === 429 || status === 503) context.header("retry-after", String(MINUTE_MS / 1000));
      return context.json(
        { accepted: false, error: status === 500 ? "the delivery could not be stored" : error.message },
        status,
      );
    });
}

function deliver({ store, jobs }: Services, context: Context, hook: Hook, posted: string, body: JsonObject): EventRow {
  const { req } = context;
  const ofGitLab = req.header("x-gitlab-event") && typeof body.object_kind === "string" && body.object_kind;
  const kind = hook.signature_secret && (req.header("x-github-event") ?? ofGitLab);
  const topic = kind ? checkedTopic(`${posted}.${kind}`) : posted;
  const deliveryId = DELIVERY_HEADERS.map((name) => req.header(name)).find(Boolean);
  const deliveryKey = deliveryId && JSON.stringify([hook.name, topic, deliveryId]);
  const earlier = deliveryKey && store.events.delivered(hook.project, deliveryKey);
  if (earlier && canonicalJson(JSON.parse(earlier.body)) === canonicalJson(body)) return earlier;
  if (earlier) throw new Refusal(409, "a delivery with this id and another body has been taken");

  const withoutSecrets = (all: Record<string, string>): JsonObject =>
    Object.fromEntries(
      Object.entries(all).filter(([name]) => !SECRET_NAME.test(name) && name !== hook.token_header?.toLowerCase()),
    );
  const details = {
    provider: hook.name,
    method: req.method,
    path: req.path,
    headers: withoutSecrets(req.header()),
    query: withoutSecrets(req.query()),
    ...(deliveryId && { idempotencyKey: deliveryId, deliveryId }),
  };
  return jobs.events.publish({ project: hook.project, topic, source: "webhook", body, deliveryKey, details });
}

function checkedTopic(topic: string): string {
  if (!TOPIC.test(topic)) throw new Refusal(400, `a topic is ${TOPIC_RULE}`);
  return topic;
}

function hasToken(context: Context, { token = "", token_header = "x-webhook-token" }: Hook): boolean {
  const given = [bearerOf(context), context.req.header(token_header), context.req.header(GITLAB_SECRET)];
  return given.some((one) => isSameSecret(one, token));
}

function isSigned(context: Context, { signature_secret = "" }: Hook, bytes: Buffer): boolean {
  const signature = `sha256=${createHmac("sha256", signature_secret).update(bytes).digest("hex")}`;
  const { req } = context;
  return (
    isSameSecret(req.header("x-hub-signature-256"), signature) ||
    isSameSecret(req.header(GITLAB_SECRET), signature_secret)
  );
}

const tooLarge = (limit: number): Refusal => new Refusal(413, `the body is larger than ${limit} bytes`);

async function bodyOf({ req }: Context, limit: number): Promise<Buffer> {
  if (Number(req.header("content-length")) > limit) throw tooLarge(limit);
  const body = req.raw.body ? await readBody(req.raw.body.values({ preventCancel: true }), limit) : Buffer.alloc(0);
  if (!body) throw tooLarge(limit);
  return body;
}

function parseBody({ req }: Context, bytes: Buffer): JsonObject {
  const type = req.header("content-type") ?? "";
  const isForm = /^application\/x-www-form-urlencoded\s*(;|$)/i.test(type);
  if (!isForm && !/^application\/([\w.-]+\+)?json\s*(;|$)/i.test(type))
    throw new Refusal(415, "the content type must be application/json, or a form with the JSON in its payload field");
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    // `curl -d` calls whatever it sends a form.
    const json = isForm && !text.trimStart().startsWith("{") ? new URLSearchParams(text).get("payload") : text;
    if (json === null) throw new Error("the form has no payload field");
    const body = parseJson(json, "the body");
    if (isObject(body)) return body;
    throw new Error("the body must be a JSON object");
  } catch (error) {
    throw new Refusal(400, messageOf(error));
  }
}

/** Only proven deliveries are counted, so that a stranger cannot use up a sender's share. */
class RateLimiter {
  private readonly minutes = new Map<string, { since: number; count: number }>();

  count({ project, name, rate_limit_per_minute: limit }: Hook): void {
    const key = `${project} ${name}`;
    const last = this.minutes.get(key);
    const minute = last && performance.now() - last.since < MINUTE_MS ? last : { since: performance.now(), count: 0 };
    this.minutes.set(key, minute);
    if (++minute.count > limit) throw new Refusal(429, `this webhook takes ${limit} deliveries a minute`);
  }
}
