// An answer follows from what the model was shown. A trace holds enough to tell whether it would be shown the same today:
//
//   first run   the program asks, the model replies "cat a.js", the program asks with that output, the model answers
//   trace       a hash of each request, and each reply
//   recheck     the program runs again on today's files, and gets the recorded reply to each request that is the same
//
// `recording.ts` makes a trace and `replay.ts` rechecks it. `ignored.ts` lists all that the comparison leaves out.

import { brotliCompressSync, brotliDecompressSync, constants } from "node:zlib";
import * as z from "zod";
import { MB } from "../../support/index.js";

export const MAX_REPLY_BYTES = 32 * MB;
export const MAX_TRACE_BYTES = MB;

const places = z.object({ root: z.string(), home: z.string() });
/** The checkout's top and the program's home. Both may be elsewhere in a recheck. */
export type Places = z.output<typeof places>;

const exchange = z.object({
  request: z.string(),
  /** Short hashes of the pieces that no earlier request had. They only serve to name a difference. */
  pieces: z.array(z.string()),
  /** The program may leave such a request out, as it does a count of tokens. */
  isAside: z.boolean().optional(),
  status: z.int().min(200).max(599),
  type: z.string(),
  body: z.string(),
});
export type Exchange = z.output<typeof exchange>;

const launchTrace = z.object({ places, exchanges: z.array(exchange) });
/** The trace of one launch of a program. */
export type LaunchTrace = z.output<typeof launchTrace>;

export function pack(trace: LaunchTrace): string {
  const params = { [constants.BROTLI_PARAM_QUALITY]: 5 };
  return brotliCompressSync(JSON.stringify(trace), { params }).toString("base64");
}

export function unpack(packed: string): LaunchTrace {
  const bytes = brotliDecompressSync(Buffer.from(packed, "base64"), { maxOutputLength: 4 * MAX_REPLY_BYTES });
  return launchTrace.parse(JSON.parse(bytes.toString()));
}

/** A launch that cannot be rechecked soundly has no trace. The message says why. */
export class NoTrace extends Error {}
