import { rmSync } from "node:fs";
import { DURATION_RULE, parseDuration } from "../../daemon/compose/duration.js";
import { allRunPlaces, findRunPlace, type RunPlace } from "../../daemon/runs/places.js";
import { type CallState, hasEnded, RUN_STATUSES, type RunState, tokensOf } from "../../guest/journal/fold.js";
import { unlinkFromHome } from "../../guest/journal/location.js";
import { loadValue } from "../../guest/journal/values.js";
import { messageOf, UserError } from "../../guest/support/errors.js";
import { didYouMean } from "../../guest/support/suggest.js";
import { oneLine, plural } from "../../guest/support/text.js";
import type { GlobalOptions } from "../command.js";
import { formatCount, formatDuration, print, printJson, printValue, table, warn } from "../output/print.js";
import { markdownReport } from "../output/report.js";
import type { ReviewFormat } from "../output/review.js";
import { countsText, eventLine, statusText, statusWord, summaryLines } from "../output/run-text.js";
import { findCall, type OnEvent, RunHandle } from "../runs/run-handle.js";
import { runDetail, runSummary } from "../runs/views.js";

/** A run that cannot be read is named, and hides no other. */
async function* readable(places: RunPlace[]): AsyncGenerator<{ place: RunPlace; run: RunState }> {
  for (const place of places) {
    const run = await new RunHandle(place).read().catch((error) => warn(messageOf(error)));
    if (run) yield { place, run };
  }
}

export interface RunsOptions extends GlobalOptions {
  status?: string;
  limit: number;
}

export async function runs(options: RunsOptions): Promise<void> {
  const status = options.status?.toLowerCase();
  if (status !== undefined && !RUN_STATUSES.some((known) => known === status)) {
    throw new UserError(`a run's status is one of ${RUN_STATUSES.join(", ")}.${didYouMean(status, RUN_STATUSES)}`);
  }
  const rows: (ReturnType<typeof runSummary> & { statusText: string; calls: string })[] = [];
  for await (const { place, run } of readable(allRunPlaces())) {
    if (status && run.status !== status) continue;
    if (rows.push({ ...runSummary(place, run), statusText: statusText(run), calls: countsText(run) }) === options.limit)
      break;
  }
  if (options.json) return printJson({ runs: rows.map(({ statusText: _text, calls: _calls, ...summary }) => summary) });
  print(
    table(rows, {
      "RUN ID": (row) => row.runId,
      WORKFLOW: (row) => row.name,
      STATUS: (row) => row.statusText,
      CALLS: (row) => row.calls,
      WHERE: (row) => (row.agent ? `${row.project}/${row.agent}` : "host"),
      STARTED: (row) => row.startedAt,
    }),
  );
}

function noteOn({ status, question, result, reason }: CallState): string | undefined {
  if (status === "waiting") return `${question?.text} [${question?.choices.join(" / ")}]`;
  return result?.error?.message.slice(0, 200) ?? result?.changes?.branch ?? reason;
}

export async function status(runId: string, options: GlobalOptions): Promise<void> {
  const handle = RunHandle.find(runId);
  const run = await handle.read();
  if (options.json) return printJson(runDetail(handle.place, run));
  const calls = table(run.calls, {
    CALL: ({ index }) => `a${index}`,
    LABEL: ({ description }) => description.label,
    STATUS: (call) => statusWord(call.status),
    TOKENS: ({ usage }) => usage && formatCount(tokensOf(usage)),
    TIME: ({ startedAt, endedAt }) =>
      startedAt && formatDuration((endedAt ?? (hasEnded(run) ? run.lastEventAt : Date.now())) - startedAt),
    KEY: ({ description }) => description.key,
    NOTE: noteOn,
  });
  const parks = [...run.parked.values()].map(
    ({ until, reason }) => `Parked until ${new Date(until).toISOString()}: ${oneLine(reason)}`,
  );
  const error = run.error ? [`Error: ${oneLine(run.error.message)}`] : [];
  print([calls, "", ...summaryLines(handle.runId, run), ...parks, ...error, `Folder: ${handle.place.dir}`].join("\n"));
}

export interface LogsOptions extends GlobalOptions {
  follow?: boolean;
}

export async function logs(runId: string, name: string | undefined, options: LogsOptions): Promise<void> {
  const index = name === undefined ? undefined : findCall(await RunHandle.find(runId).read(), name).index;
  const events: object[] = [];
  const show: OnEvent = (event, run) => {
    if (index !== undefined && !("index" in event && event.index === index)) return;
    const activity = index !== undefined && event.type === "call_activity" ? event.activity : undefined;
    const line = activity ? `  ${activity.kind.padEnd(8)}${oneLine(activity.text)}` : eventLine(event, run);
    if (options.json) events.push(event);
    else if (line) print(`${new Date(event.at).toISOString()} ${line}`);
  };
  const handle = RunHandle.find(runId);
  const run = await (options.follow ? handle.follow(show) : handle.read(show));
  if (options.json) printJson({ runId: handle.runId, status: run.status, events });
  else if (index === undefined)
    print(`Status: ${statusText(run)}${run.error ? `: ${oneLine(run.error.message)}` : ""}`);
}

export interface ReportOptions extends GlobalOptions {
  format?: ReviewFormat;
  html?: string | true;
}

export async function report(runId: string, name: string | undefined, options: ReportOptions): Promise<void> {
  if (options.html && name !== undefined) throw new UserError("--html writes a whole run, so name no call");
  if (options.html) return (await import("./ui.js")).htmlReport(runId, options.html, options);
  const handle = RunHandle.find(runId);
  const run = await handle.read();
  const { format = "markdown" } = options;
  if (name === undefined && (options.format || !options.json)) {
    const review = (await import("../output/review.js")).reviewText(handle.place.dir, run, format);
    if (review) return print(review);
    if (format !== "markdown") throw new UserError(`${runId} has made no review: --json prints the run itself`, 1);
  }
  if (name === undefined)
    return options.json ? printJson(runDetail(handle.place, run)) : print(markdownReport(handle.place, run));
  const { result, status } = findCall(run, name);
  if (!result?.value) throw new UserError(`${name} has no result: ${result?.error?.message ?? `it is ${status}`}`, 1);
  (options.json ? printJson : printValue)(loadValue(handle.place.dir, result.value));
}

export interface PruneOptions extends GlobalOptions {
  olderThan: string;
  dryRun?: boolean;
}

export async function prune(runIds: string[], options: PruneOptions): Promise<void> {
  const age = parseDuration(options.olderThan);
  if (age === undefined) throw new UserError(`--older-than must be ${DURATION_RULE}`);
  const before = Date.now() - age;
  const named = runIds.length > 0;
  const doomed: RunPlace[] = [];
  for await (const { place, run } of readable(
    named ? runIds.map(findRunPlace) : allRunPlaces().filter(({ owner }) => !owner),
  )) {
    if (named && place.owner)
      throw new UserError(`${place.runId} ran in a sandbox, so its project's retention deletes it`);
    if (named && !hasEnded(run)) throw new UserError(`${place.runId} is still ${run.status}: stop it first`);
    if (hasEnded(run) && (named || run.lastEventAt < before)) doomed.push(place);
  }
  for (const { runId, dir } of options.dryRun ? [] : doomed) {
    rmSync(dir, { recursive: true, force: true });
    unlinkFromHome(runId);
  }
  const ids = doomed.map(({ runId }) => runId);
  if (options.json) printJson({ runIds: ids, dryRun: options.dryRun === true });
  else print([...ids, `${options.dryRun ? "Would delete" : "Deleted"} ${plural(ids.length, "run")}.`].join("\n"));
}
