// The links that answer a question. Each is made from the question's secret and a channel's name.

import { createHmac, timingSafeEqual } from "node:crypto";
import type { ChannelSpec } from "../compose/notify.js";
import type { AskedQuestion } from "../store/questions.js";
import type { Store } from "../store/store.js";
import { channelName } from "./deliver.js";

export type LinkedQuestion = AskedQuestion & { by: string };

const signatureOf = (secret: string, name: string): string =>
  createHmac("sha256", secret).update(name).digest("base64url").slice(0, 32);

export function linkFor({ id, link }: { id: number; link: string }, channel: ChannelSpec): string {
  const name = Buffer.from(channelName(channel)).toString("base64url");
  return `${id}.${name}.${signatureOf(link, name)}`;
}

/** The messages of database version 2 have the question's secret itself. */
export function questionAt({ questions }: Store, link: string): LinkedQuestion | undefined {
  const [, id, name, signature = ""] = /^(\d{1,15})\.([\w-]+)\.([\w-]{32})$/.exec(link) ?? [];
  const question = questions.find(name ? Number(id) : link);
  if (!question || !name) return question && { ...question, by: "somebody with its link" };
  if (!timingSafeEqual(Buffer.from(signature), Buffer.from(signatureOf(question.link, name)))) return undefined;
  return { ...question, by: `somebody with its link in ${Buffer.from(name, "base64url").toString()}` };
}
