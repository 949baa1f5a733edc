import { existsSync } from "node:fs";
import { basename } from "node:path";
import { type CallState, callDirOf, JournalReader } from "../../../guest/journal/index.js";
import { type TranscriptEntry, transcriptOf } from "../../../guest/providers/index.js";
import { MB, UserError } from "../../../guest/support/index.js";
import { originOf, shownText, textOfFile } from "./call-detail.js";

const MAX_LOG_LENGTH = 16 * MB;
const MAX_ATTEMPTS = 200;

export interface AttemptTranscript {
  number: number;
  entries: TranscriptEntry[];
  stderr?: string;
  /** Why it was not the last, or why the call failed. */
  error?: string;
}

/** What each attempt's events tell, for those that left no raw output. */
function attemptsIn(dir: string, index: number): AttemptTranscript[] {
  const attempts: AttemptTranscript[] = [];
  new JournalReader(dir).read((event) => {
    if (!("index" in event) || event.index !== index) return;
    const last = attempts.at(-1);
    if (event.type === "call_started") attempts.push({ number: attempts.length + 1, entries: [] });
    else if (last && event.type === "call_activity") last.entries.push(event.activity);
    else if (last && event.type === "call_retrying") last.error = event.error.message;
    else if (last && event.type === "call_ended") last.error = event.result.error?.message;
  });
  return attempts;
}

/** Each attempt at a call, from the run in which it ran. */
export function callTranscript(runDir: string, call: CallState): AttemptTranscript[] {
  const { dir, index } = originOf(runDir, call);
  if (!existsSync(dir)) throw new UserError(`the call ran in ${basename(dir)}, which has been deleted`);
  return attemptsIn(dir, index)
    .slice(-MAX_ATTEMPTS)
    .map(({ number, entries, error }) => {
      const [stdout, stderr] = ["stdout", "stderr"].map((stream) =>
        textOfFile(dir, index, `${stream}.${number}.log`, MAX_LOG_LENGTH),
      );
      const read = transcriptOf(stdout ?? "");
      const cut =
        Buffer.byteLength(stdout ?? "") >= MAX_LOG_LENGTH
          ? [{ kind: "notice" as const, text: `The rest is in ${callDirOf(dir, index)}.` }]
          : [];
      const shown = [...(read.length > 0 ? read : entries), ...cut].map((entry) => ({
        ...entry,
        text: shownText(entry.text),
      }));
      return { number, entries: shown, stderr: stderr && shownText(stderr), error: error && shownText(error) };
    });
}
