// Each comment of ours ends with a line that no forge displays. It names the call that wrote it, and what it answers.

import { sha256 } from "../../guest/support/index.js";

const MARK = /(?:^|\n)<!-- agent-compose [0-9a-f]{16}(?: answers ([\w-]+))? -->\s*$/;

export const markFor = (author: string, name: string, answers?: string): string =>
  `<!-- agent-compose ${sha256(`${author} ${name}`).slice(0, 16)}${answers ? ` answers ${answers}` : ""} -->`;

export const isMarked = (body: string): boolean => MARK.test(body);

/** Returns the id of the remark that one of our comments answers. */
export const answeredBy = (body: string): string | undefined => MARK.exec(body)?.[1];
