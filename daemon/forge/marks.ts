// Each comment of ours ends with a line that no forge displays. It names the call that wrote it, and what it answers.

import { sha256 } from "../../guest/support/index.js";

const MARK = /(?:^|\n)<!-- agent-compose [0-9a-f]{16}(?: answers ([\w-]+)| key ([\w-]+))? -->\s*$/;

export function markFor(
  author: string,
  name: string,
  { answers, key }: { answers?: string; key?: string } = {},
): string {
  const more = answers ? ` answers ${answers}` : key ? ` key ${key}` : "";
  return `<!-- agent-compose ${sha256(`${author} ${name}`).slice(0, 16)}${more} -->`;
}

/** Returns the key of a comment in one of our reviews. */
export const keyIn = (body: string): string | undefined => MARK.exec(body)?.[2];

export const isMarked = (body: string): boolean => MARK.test(body);

/** Returns the id of the remark that one of our comments answers. */
export const answeredBy = (body: string): string | undefined => MARK.exec(body)?.[1];

/** Our own statuses begin with this. */
export const OUR_CHECKS = "agent-compose/";
