import { sendUpstream, textOf } from "../../guest/meter/index.js";
import { clip, codeOf, messageOf, oneLine, Secrets, sha256, version } from "../../guest/support/index.js";
import type { ChannelSpec } from "../compose/notify.js";
import { FORMATS } from "./formats.js";
import type { StampedMessage } from "./message.js";

const ANSWER_WAIT_MS = 15_000;
const KEPT_ANSWER_LENGTH = 500;

export interface Delivered {
  ok: boolean;
  /** Absent if the service was not reached. */
  status?: number;
  /** What it said, or why it was not reached. */
  answer: string;
  retryAfterMs?: number;
}

/** What a channel can be called without giving its address away. */
export const channelName = ({ name, format, url }: ChannelSpec): string => name ?? `${format} at ${new URL(url).host}`;
export const channelId = ({ format, url }: ChannelSpec): string => sha256(`${format} ${url}`).slice(0, 24);

/** Posts a message once. It never rejects. */
export async function deliver(channel: ChannelSpec, message: StampedMessage): Promise<Delivered> {
  const signal = AbortSignal.timeout(ANSWER_WAIT_MS);
  const url = new URL(channel.url);
  const secrets = new Secrets([channel.token ?? "", url.password, url.pathname.length > 16 ? url.pathname : ""]);
  const shown = (text: string): string => clip(oneLine(secrets.mask(text)), KEPT_ANSWER_LENGTH);
  try {
    const { contentType, body, query = {} } = FORMATS[channel.format](message);
    for (const [name, value] of Object.entries(query))
      if (!url.searchParams.has(name)) url.searchParams.set(name, value);
    const headers = {
      "content-type": contentType,
      "user-agent": `agent-compose/${version()}`,
      "idempotency-key": message.id,
      ...(channel.token && { authorization: `Bearer ${channel.token}` }),
    };
    const reply = await sendUpstream(url, { method: "POST", headers, body, signal });
    const { statusCode: status = 502 } = reply;
    const answer = shown(await textOf(reply, 16 * KEPT_ANSWER_LENGTH, undefined).catch(() => ""));
    return { ok: status < 300, status, answer, retryAfterMs: Number(reply.headers["retry-after"]) * 1000 || undefined };
  } catch (error) {
    const why = signal.aborted
      ? `no answer within ${ANSWER_WAIT_MS / 1000} seconds`
      : messageOf(error) || String(codeOf(error));
    return { ok: false, answer: shown(why) };
  }
}
