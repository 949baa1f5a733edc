import { clip, EXIT, oneLine, UserError } from "../../guest/support/index.js";
import type { CommentRequest } from "../../guest/workflow/index.js";
import { displayed } from "../forge/displayed.js";
import { type Forge, numberOf, type Place, type Remark } from "../forge/forge.js";
import { forgeOf } from "../forge/forges.js";
import { markFor } from "../forge/marks.js";
import { Serial } from "../support/serial.js";
import { addressOf } from "../workspaces/fetch-source.js";
import { type CommentTarget, commentFact, NO_BRANCH } from "./target.js";
import { forForge } from "./text.js";

const QUOTE_LENGTH = 200;

/** Two jobs that write to one thread take turns, so that each sees what the other wrote. */
export const turns = new Serial();

export async function forgeFor(target: CommentTarget, lacks: string): Promise<Forge> {
  const url = addressOf(String(target.remote.url), "/");
  const forge = await forgeOf({ ...target, url }, target.signal);
  if (!forge) throw new UserError(`${url} is a plain git remote, which ${lacks}`, EXIT.failed);
  return forge;
}

/** Writes a comment, or updates the one that the same call wrote before. A comment is answered only once. */
export async function writeComment(
  forge: Forge,
  target: CommentTarget,
  { number, body, name, on, replyTo }: CommentRequest,
): Promise<{ url: string }> {
  const places = target.places?.some((one) => one.number === number) ? target.places : [];
  const named = await forge.placeOf(number, on ?? places.find((one) => one.number === number)?.on);
  return turns.run(`${target.remote.url} #${number}`, async () => {
    const { place, remarks, answered } = replyTo
      ? await findRemark(forge, [named, ...places], replyTo)
      : { place: named, remarks: await forge.comments(named), answered: undefined };
    const mark = markFor(target.author, answered ? `reply ${answered.id}` : name, { answers: answered?.id });
    const quote = answered && !answered.thread ? quoteOf(answered) : "";
    const text = `${forForge(quote + body, target.secrets, forge.most.body - mark.length - 2)}\n\n${mark}`;
    const isSelf = await forge.self();
    const earlier = remarks.find((one) => isSelf(one.author) && one.body.trimEnd().endsWith(mark));
    if (earlier && !answered && earlier.body !== text) await forge.edit(place, earlier, text);
    const { id, url } = earlier ?? (await forge.add(place, text, answered?.thread ? answered : undefined));
    target.records.note(NO_BRANCH, [commentFact(id)]);
    return { url };
  });
}

/** With no thread to stand in, an answer says what it answers. */
const quoteOf = ({ body, url }: Remark): string =>
  `> ${clip(oneLine(displayed(body)), QUOTE_LENGTH)}\n\n[In answer to this.](${url})\n\n`;

/** A webhook gives only the forge's number of a comment. */
async function findRemark(
  forge: Forge,
  places: Place[],
  id: string,
): Promise<{ place: Place; remarks: Remark[]; answered: Remark }> {
  for (const place of places) {
    const remarks = await forge.comments(place);
    const isIt = (one: Remark): boolean => one.id === id || numberOf(one) === id;
    if (!remarks.some(isIt) && (await forge.pull(place.number))) remarks.push(...(await forge.reviews(place.number)));
    const answered = remarks.find(isIt);
    if (answered) return { place, remarks, answered };
  }
  throw new UserError(`#${places[0]?.number} has no comment ${id} to answer`, EXIT.failed);
}
