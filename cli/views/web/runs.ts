import { statSync } from "node:fs";
import { join } from "node:path";
import { costText, countByStatus, hasEnded, JOURNAL_FILE, parkText, tokensOf } from "../../../guest/journal/index.js";
import { reviewMarkdown, reviewOf } from "../../../guest/reviews/index.js";
import { clip, messageOf, oneLine } from "../../../guest/support/index.js";
import { allRunLocations, findRunLocation, type RunLocation, whereOf } from "../../runs/locations.js";
import { RunHandle } from "../../runs/run-handle.js";
import { BoardReader } from "../board/board-reader.js";
import { shownText, valueText } from "../board/call-detail.js";
import { statusText, statusWord } from "../text/run-text.js";
import { questionsIn } from "./questions.js";
import type { RunLine, RunReply, RunsReply } from "./shapes.js";

export const MAX_TEXT_LENGTH = 200_000;
const KEPT_READERS = 8;

/** A run's id may be used again after it is pruned. */
function identityOf({ dir }: RunLocation): string {
  const journal = statSync(join(dir, JOURNAL_FILE), { throwIfNoEntry: false });
  return [dir, journal?.ino, journal?.birthtimeMs].join();
}

/** A review that is malformed is shown as the data that it is. */
function reviewParts({ run, location: { dir } }: BoardReader): Partial<RunReply> | undefined {
  try {
    const review = reviewOf(dir, run);
    const findings = [...(review?.findings ?? []), ...(review?.dismissed ?? [])].flatMap(
      ({ id, severity, summary, file = "", line }) =>
        id && !run.header?.options.mock
          ? { id, severity, summary: oneLine(summary), place: oneLine(line ? `${file}:${line}` : file) }
          : [],
    );
    return (
      review && { result: clip(shownText(reviewMarkdown(review, dir, run)), MAX_TEXT_LENGTH), isProse: true, findings }
    );
  } catch {
    return undefined;
  }
}

export async function runReply(reader: BoardReader): Promise<Omit<RunReply, "questions">> {
  const board = await reader.read();
  const { run, location, version } = reader;
  const reviewed = board.ended && reviewParts(reader);
  if (reviewed) return { version, board, ...reviewed };
  const result = valueText(location.dir, run.result, MAX_TEXT_LENGTH);
  // Data is shown as JSON, which begins with a bracket.
  return { version, board, result, isProse: !/^[[{]\n/.test(result ?? "") };
}

/** Pages ask again every second, so this reads only what is new in each journal. */
export class Runs {
  private readonly readers = new Map<string, BoardReader>();
  /** The line of a run that is over, and the handle of any other. */
  private known = new Map<string, RunLine | RunHandle>();

  reader(runId: string): BoardReader {
    const location = findRunLocation(runId);
    const id = identityOf(location);
    const reader = this.readers.get(id) ?? new BoardReader(location);
    this.readers.delete(id);
    this.readers.set(id, reader);
    for (const old of [...this.readers.keys()].slice(0, -KEPT_READERS)) this.readers.delete(old);
    return reader;
  }

  /** `isWanted` gets each run with its place among them, the latest first. */
  async list(isWanted: (location: RunLocation, at: number) => boolean): Promise<RunsReply> {
    const places = allRunLocations();
    const known = new Map<string, RunLine | RunHandle>();
    const runs: RunLine[] = [];
    for (const location of places.filter(isWanted)) {
      const id = identityOf(location);
      const source = this.known.get(id) ?? new RunHandle(location, true);
      const { line, isOver } = source instanceof RunHandle ? await lineOf(source) : { line: source, isOver: true };
      if (line.status !== "unreadable") known.set(id, isOver ? line : source);
      runs.push(line);
    }
    this.known = known;
    return { runs: runs.sort((a, b) => (b.startedAt ?? 0) - (a.startedAt ?? 0)), total: places.length };
  }
}

async function lineOf(handle: RunHandle): Promise<{ line: RunLine; isOver?: boolean }> {
  const named = { runId: handle.runId, dir: handle.location.dir, where: whereOf(handle.location) };
  try {
    const run = await handle.read();
    const { meta, status, usage, startedAt, failedCount } = run;
    const counts = Object.entries(countByStatus(run)).map(([standing, count]) => [statusWord(standing), count]);
    const line: RunLine = {
      ...named,
      name: meta?.name,
      isMock: run.header?.options.mock === true,
      error: run.error && shownText(run.error.message),
      questions: questionsIn(handle.location, run),
      parks: [...run.parked.values()].map((park) => shownText(parkText(park))),
      resumedFrom: run.header?.resumedFrom,
      status: handle.isOutOfReach ? "interrupted" : status,
      statusText: handle.isOutOfReach ? "unknown: no daemon is running" : statusText(run),
      counts: Object.fromEntries(counts),
      failedCount,
      tokens: tokensOf(usage),
      cost: costText(usage),
      startedAt,
      durationMs: (hasEnded(run) ? run.lastEventAt : Date.now()) - startedAt,
    };
    return { line, isOver: hasEnded(run) && status !== "interrupted" && !handle.isOutOfReach };
  } catch (error) {
    return { line: { ...named, status: "unreadable", statusText: messageOf(error) } };
  }
}
