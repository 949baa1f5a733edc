import { Option } from "commander";
import { shortId } from "../../daemon/support/ids.js";
import { type GlobalOptions, wholeNumber } from "../support/command.js";
import { tell } from "../support/print.js";

/** The most that the daemon is asked for at once, since it does nothing else meanwhile. */
const PAGE = 500;

export interface Paging {
  limit?: number;
  before?: string;
}

export const limitOption = (usual: number): Option =>
  new Option("--limit <n>", "the newest n; 0 is all").argParser(wholeNumber(0)).default(usual);

export const beforeOption = (): Option => new Option("--before <id>", "only those older than this one");

/** The pages of a listing, newest first, up to `most` items. The last one says where older ones start. */
export async function pagesOf<Reply extends { next_before?: string }>(
  most: number,
  before: string | undefined,
  read: (page: Paging) => Promise<Reply>,
): Promise<[Reply, ...Reply[]]> {
  const first = await read({ limit: Math.min(most, PAGE), before });
  const pages: [Reply, ...Reply[]] = [first];
  for (let [left, last] = [most - PAGE, first]; left > 0 && last.next_before; left -= PAGE) {
    last = await read({ limit: Math.min(left, PAGE), before: last.next_before });
    pages.push(last);
  }
  return pages;
}

/** Says that a listing is not whole. Returns where its next page starts. */
export function tellOfOlder(
  pages: { next_before?: string }[],
  { json }: GlobalOptions,
  all: string = "--limit 0",
): string | undefined {
  const next = pages.at(-1)?.next_before;
  if (next && !json) tell(`There are older ones: add --before ${shortId(next)} for the next, or ${all} for all.`);
  return next;
}
