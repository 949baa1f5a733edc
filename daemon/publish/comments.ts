import { EXIT, sha256, UserError } from "../../guest/support/index.js";
import type { CommentRequest } from "../../guest/workflow/index.js";
import { Serial } from "../support/serial.js";
import { addressOf } from "../workspaces/fetch-source.js";
import { forgeOf } from "./forges.js";
import type { CommentTarget } from "./target.js";
import { forForge } from "./text.js";

/** Two jobs that write to one thread take turns, so that each sees what the other wrote. */
const turns = new Serial();

/** Writes a comment, or updates the one that the same call wrote before. */
export async function writeComment(
  target: CommentTarget,
  { number, body, name, on }: CommentRequest,
): Promise<{ url: string }> {
  const url = addressOf(String(target.remote.url), "/");
  const forge = await forgeOf({ ...target, url }, target.signal);
  if (!forge) throw new UserError(`${url} is a plain git remote, which takes no comments`, EXIT.failed);
  const mark = `\n\n<!-- agent-compose ${sha256(`${target.author} ${name}`).slice(0, 16)} -->`;
  const text = forForge(body, target.secrets, forge.most.body - mark.length) + mark;
  return turns.run(`${url} #${number}`, async () => {
    const thread = await forge.thread(number, on);
    const earlier = (await thread.own()).find((one) => one.body.trimEnd().endsWith(mark.trim()));
    if (earlier && earlier.body !== text) await thread.edit(earlier, text);
    return { url: (earlier ?? (await thread.add(text))).url };
  });
}
