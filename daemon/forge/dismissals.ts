import type { ShownRemark } from "./subject-reader.js";

/** Quotes and mentions may stand before the word. What follows it in its line is the second group. */
const DISMISS = /^(?:\s*>.*\n|\s*@[\w-]+\s)*[\s`*/]*dismiss\b(.*)/i;
const FINDING_ID = /\b[0-9a-f]{8}\b/g;

export interface Dismissal {
  key: string;
  /** The id of the remark that says so. Resolving a thread needs none. */
  by?: string;
}

/** Returns the comments of our reviews that members have dismissed. */
export function dismissalsIn(thread: ShownRemark[]): Dismissal[] {
  return thread.flatMap((remark, at): Dismissal[] => {
    if (remark.isOurs) return remark.key && remark.resolvedBy ? [{ key: remark.key }] : [];
    const rest = DISMISS.exec(remark.body)?.[1];
    if (rest === undefined) return [];
    const above = thread.slice(0, at).flatMap(({ key, thread: its }) => (key && its === remark.thread ? key : []));
    return (above.length > 0 ? above : (rest.match(FINDING_ID) ?? [])).map((key) => ({ key, by: remark.id }));
  });
}
