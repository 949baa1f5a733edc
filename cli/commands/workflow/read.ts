import { statSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import { Option } from "commander";
import type { CallState, RunState } from "../../../guest/journal/index.js";
import {
  costText,
  fileIdOf,
  hasEnded,
  loadValue,
  noteOutputs,
  outcomeText,
  parkText,
  RUN_STATUSES,
  tokensOf,
} from "../../../guest/journal/index.js";
import { didYouMean, EXIT, messageOf, oneLine, UserError } from "../../../guest/support/index.js";
import { runDetail, runSummary } from "../../runs/json.js";
import { allRunLocations, findRunLocation, newestOf, type RunLocation } from "../../runs/locations.js";
import { findCall, type OnEvent, RunHandle } from "../../runs/run-handle.js";
import type { GlobalOptions } from "../../support/command.js";
import { onRun, wholeNumber } from "../../support/command.js";
import { formatCount, formatDuration, print, printJson, printValue, table, tell } from "../../support/print.js";
import { markdownReport } from "../../views/text/report.js";
import type { ReviewFormat } from "../../views/text/review.js";
import { reviewText } from "../../views/text/review.js";
import {
  callCostText,
  countsText,
  deniedText,
  eventLine,
  statusText,
  statusWord,
  summaryLines,
} from "../../views/text/run-text.js";
import { canWatch, watchRun } from "../jobs/watch.js";
import type { RunPruneOptions } from "./prune.js";
import { readable } from "./readable.js";

export function addReadCommands(workflow: Command): void {
  onRun(
    workflow
      .command("runs")
      .description("list runs, on the host and in sandboxes, the latest first")
      .option("--status <status>", "only these")
      .option("--limit <n>", "the latest n; 0 is all", wholeNumber(0), 20)
      .option("--before <run-id>", "only those older than this one"),
    "workflow runs --status interrupted",
    (options: RunsOptions) => runs(options),
  );
  onRun(
    workflow.command("status <run-id>").description("show how a run and each of its calls stand"),
    "workflow status run_1f0c",
    (options: GlobalOptions, runId: string) => status(runId, options),
  );
  onRun(
    workflow.command("watch [run-id]").description("show a run in a dashboard, and steer it (default: the latest run)"),
    "workflow watch run_1f0c",
    (options: GlobalOptions, runId?: string) => watch(runId, options),
  );
  onRun(
    workflow
      .command("logs <run-id> [call]")
      .description("print what happened in a run, or in one call")
      .option("--follow", "go on until the run ends"),
    "workflow logs run_1f0c --follow",
    (options: LogsOptions, runId: string, call?: string) => logs(runId, call, options),
  );
  onRun(
    workflow
      .command("report [run-id] [call]")
      .addOption(
        new Option(
          "--html [file]",
          "write the run's web page as one file (default: RUN_ID.html; - prints it)",
        ).conflicts("format"),
      )
      .description("print a run's results so far as Markdown, or one call's result")
      .addOption(new Option("--format <format>", "for a review's findings").choices(["markdown", "json", "sarif"])),
    "workflow report run_1f0c --format sarif > findings.sarif",
    (options: ReportOptions, runId?: string, call?: string) => {
      if (runId !== undefined) return report(runId, call, options);
      // In `--html RUN`, the flag has taken the id.
      if (typeof options.html === "string") return report(options.html, call, { ...options, html: true });
      throw new UserError("missing required argument 'run-id'");
    },
  );
  onRun(
    workflow
      .command("prune [run-id...]")
      .description("delete runs on the host that have ended; they can no longer be resumed")
      .option("--older-than <duration>", "with no ids: those that ended longer ago than this", "720h")
      .option("--include-changes", "with no ids: also those with work that has not been fetched")
      .option("--dry-run", "only list them"),
    "workflow prune --older-than 168h",
    async (options: RunPruneOptions, runIds: string[]) => (await import("./prune.js")).pruneRuns(runIds, options),
  );
}

export interface RunsOptions extends GlobalOptions {
  status?: string;
  limit: number;
  before?: string;
}

export async function runs(options: RunsOptions): Promise<void> {
  const status = options.status?.toLowerCase();
  if (status !== undefined && !RUN_STATUSES.some((known) => known === status)) {
    throw new UserError(`a run's status is one of ${RUN_STATUSES.join(", ")}.${didYouMean(status, RUN_STATUSES)}`);
  }
  const rows: (ReturnType<typeof runSummary> & { statusText: string; calls: string })[] = [];
  const all = allRunLocations();
  const last = options.before && findRunLocation(options.before).dir;
  for await (const { location, run } of readable(all.slice(all.findIndex(({ dir }) => dir === last) + 1))) {
    if (status && run.status !== status) continue;
    if (
      rows.push({ ...runSummary(location, run), statusText: statusText(run), calls: countsText(run) }) === options.limit
    )
      break;
  }
  if (options.json) return printJson({ runs: rows.map(({ statusText: _text, calls: _calls, ...summary }) => summary) });
  print(
    table(rows, {
      "RUN ID": (row) => row.runId,
      WORKFLOW: (row) => row.name,
      STATUS: (row) => row.statusText,
      CALLS: (row) => row.calls,
      COST: (row) => costText(row.usage),
      WHERE: (row) => (row.agent ? `${row.project}/${row.agent}` : "host"),
      STARTED: (row) => row.startedAt,
    }),
  );
}

function noteOn({
  status,
  question,
  outcome,
  result,
  reason,
  isRechecking,
  isRechecked,
}: CallState): string | undefined {
  if (isRechecked || (isRechecking && status === "running")) return isRechecked ? "rechecked" : "being rechecked";
  if (status === "waiting") return `${question?.text} [${question?.choices.join(" / ")}]`;
  return (
    result?.error?.message.slice(0, 200) ??
    (outcome && outcomeText(outcome)) ??
    deniedText(result) ??
    result?.saved?.changes?.branch ??
    reason
  );
}

export async function status(runId: string, options: GlobalOptions): Promise<void> {
  const handle = RunHandle.find(runId);
  const run = await handle.read();
  if (options.json) return printJson(runDetail(handle.location, run));
  const calls = table(run.calls, {
    CALL: ({ index }) => `a${index}`,
    LABEL: ({ description }) => description.label,
    STATUS: (call) => statusWord(call.status),
    TOKENS: ({ usage }) => usage && formatCount(tokensOf(usage)),
    COST: callCostText,
    TIME: ({ startedAt, endedAt }) =>
      startedAt && formatDuration((endedAt ?? (hasEnded(run) ? run.lastEventAt : Date.now())) - startedAt),
    KEY: ({ description }) => description.key,
    NOTE: noteOn,
  });
  const parks = [...run.parked.values()].map((park) => oneLine(parkText(park)));
  const error = run.error ? [`Error: ${oneLine(run.error.message)}`] : [];
  print(
    [calls, "", ...summaryLines(handle.runId, run), ...parks, ...error, `Folder: ${handle.location.dir}`].join("\n"),
  );
}

export interface LogsOptions extends GlobalOptions {
  follow?: boolean;
}

export async function logs(runId: string, name: string | undefined, options: LogsOptions): Promise<void> {
  const index = name === undefined ? undefined : findCall(await (await latestOf(runId)).read(), name).index;
  const events: object[] = [];
  const show: OnEvent = (event, run) => {
    if (index !== undefined && !("index" in event && event.index === index)) return;
    const activity = index !== undefined && event.type === "call_activity" ? event.activity : undefined;
    const line = activity ? `  ${activity.kind.padEnd(8)}${oneLine(activity.text)}` : eventLine(event, run);
    if (options.json) events.push(event);
    else if (line) print(`${new Date(event.at).toISOString()} ${line}`);
  };
  const readAll = (one: RunHandle): Promise<RunState> => (options.follow ? one.follow(show) : one.read(show));
  let handle =
    index === undefined ? RunHandle.find(runId) : new RunHandle((await RunHandle.find(runId).latest()).location);
  let run = await readAll(handle);
  for (let next = await handle.successor(); next; next = await handle.successor())
    [handle, run] = [next, await readAll(next)];
  if (options.json) printJson({ runId: handle.runId, status: run.status, events });
  else if (index === undefined)
    print(`Status: ${statusText(run)}${run.error ? `: ${oneLine(run.error.message)}` : ""}`);
}

async function latestOf(runId: string): Promise<RunHandle> {
  const named = RunHandle.find(runId);
  const latest = await named.latest();
  if (latest !== named) tell(`${named.runId} was set aside, and went on as ${latest.runId}`);
  return latest;
}

export interface ReportOptions extends GlobalOptions {
  format?: ReviewFormat;
  html?: string | true;
}

export async function report(runId: string, name: string | undefined, options: ReportOptions): Promise<void> {
  if (options.html && name !== undefined) throw new UserError("--html writes a whole run, so name no call");
  const handle = await latestOf(runId);
  if (options.html) return htmlReport(handle.location, options.html, options);
  const run = await handle.read();
  const { format = "markdown" } = options;
  if (name === undefined && (options.format || !options.json)) {
    const review = reviewText(handle.location.dir, run, format);
    if (review) return print(review);
    if (format !== "markdown")
      throw new UserError(`${runId} has made no review: --json prints the run itself`, EXIT.failed);
  }
  if (name === undefined)
    return options.json ? printJson(runDetail(handle.location, run)) : print(markdownReport(handle.location, run));
  const { result, status } = findCall(run, name);
  if (!result?.value)
    throw new UserError(`${name} has no result: ${result?.error?.message ?? `it is ${status}`}`, EXIT.failed);
  (options.json ? printJson : printValue)(loadValue(handle.location.dir, result.value));
}

async function watch(runId: string | undefined, options: GlobalOptions): Promise<void> {
  const location = runId === undefined ? allRunLocations()[0] : findRunLocation(runId);
  if (!location) throw new UserError("there is no run yet. To start one: agent-compose workflow run FILE --watch");
  return options.json || !canWatch()
    ? logs(location.runId, undefined, { ...options, follow: true })
    : watchRun(location);
}

async function htmlReport(location: RunLocation, file: string | true, options: GlobalOptions): Promise<void> {
  const html = await (await import("../../views/web/server.js")).reportHtml(location);
  if (file === "-") return void process.stdout.write(html);
  const path = resolve(file === true ? `${location.runId}.html` : file);
  try {
    writeFileSync(path, html);
    if (!location.owner) noteOutputs(newestOf(location).dir, [fileIdOf(statSync(path))]);
  } catch (error) {
    throw new UserError(`cannot write the report: ${messageOf(error)}`, EXIT.failed);
  }
  if (options.json) printJson({ path });
  else print(path);
}
