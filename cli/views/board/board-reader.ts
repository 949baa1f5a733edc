import type { CallState, JournalEvent, RunState } from "../../../guest/journal/index.js";
import {
  CAP_PARK,
  costText,
  emptyRun,
  hasEnded,
  modelOfCall,
  outcomeText,
  parkText,
  tokensOf,
} from "../../../guest/journal/index.js";
import { oneLine, UserError } from "../../../guest/support/index.js";
import { optionsOf } from "../../../guest/workflow/index.js";
import { type RunLocation, whereOf } from "../../runs/locations.js";
import { RunHandle } from "../../runs/run-handle.js";
import { successorsOf } from "../../runs/successors.js";
import { callCostText, statusText, statusWord } from "../text/run-text.js";
import type { Board, BoardCall, BoardPhase, CallDetail, Standing, TimedActivity } from "./board.js";
import { isFinished } from "./board.js";
import { callDetail, shownQuestion, shownText } from "./call-detail.js";
import { changeSummaries, hasChange } from "./change-summary.js";
import { Joins } from "./joins.js";
import { shortLabels } from "./labels.js";

const KEPT_ACTIVITY = 100;
const KEPT_LOGS = 200;
const NO_PHASE = "Calls";

function modelOf(call: CallState): string | undefined {
  const [{ provider, effort }, model] = [call.description, modelOfCall(call)];
  return provider && oneLine(`${provider}${model ? `/${model}` : ""}${effort ? `:${effort}` : ""}`);
}

/** `root/pipeline:item:2:stage:0` is "pipeline item 2 stage 0". */
const branchLabel = (scope: string): string =>
  oneLine(
    scope
      .replace(/^root\//, "")
      .replaceAll(":", " ")
      .replaceAll("/", " › "),
  );

function providersOf({ header, calls }: RunState): string {
  const used = [...new Set(calls.flatMap(({ description }) => description.provider ?? []))].join(", ");
  const asked = header && optionsOf(header).provider;
  return oneLine(asked && used && asked !== used ? `${asked} → ${used}` : used || (asked ?? ""));
}

/** Only the compose file can raise the cap of a day or a subject, and a run that is set aside has no engine. */
function controlOf(run: RunState, isAtCap: boolean): Board["control"] {
  if (hasEnded(run)) return "resume";
  if (run.setAside) return undefined;
  if (run.paused || isAtCap || [...run.parked.values()].some(({ cap }) => !cap)) return "resume";
  return run.parked.size > 0 ? undefined : "pause";
}

function problemsOf({ error, parked, status, redo, calls, setAside }: RunState, isOutOfReach: boolean): string[] {
  const parks = [...parked].map(([provider, park]) =>
    provider === CAP_PARK ? parkText(park) : `${provider} is ${parkText(park).replace("P", "p")}`,
  );
  return [
    isOutOfReach && "No daemon is running, so there is no telling how this run stands. This is what it last wrote.",
    !setAside && error?.message,
    ...parks,
    status === "interrupted" && "Its engine is gone. A resume reuses every call that finished.",
    status === "paused" &&
      redo &&
      `a${redo} ${calls[redo - 1]?.description.label} is redone in a new run, once the running calls have finished.`,
  ].filter((problem) => typeof problem === "string");
}

/** Follows a run, and gives its board. Beside the fold it keeps only what needs the order and times of events. */
export class BoardReader {
  run: RunState = emptyRun();
  /** Changes whenever the board does. */
  version = "";
  private readonly handle: RunHandle;
  private joins = new Joins();
  private activity = new Map<number, TimedActivity[]>();
  private readonly askedAt = new Map<number, number>();
  private resumedBy: string[] = [];
  private lineCount = 0;
  private board?: Board;

  constructor(readonly location: RunLocation) {
    this.handle = new RunHandle(location, true);
  }

  async read(): Promise<Board> {
    this.run = await this.handle.read((event, run) => this.take(event, run));
    if (hasEnded(this.run)) this.resumedBy = successorsOf(this.location);
    const { status, waitingCount } = this.run;
    const version = [this.lineCount, status, waitingCount, this.resumedBy.length, this.handle.isOutOfReach].join("-");
    if (!this.board || version !== this.version) this.board = this.boardOf(this.run);
    this.version = version;
    return this.board;
  }

  /** As of the last read. Its prompt and result are cut after `maxLength` characters. */
  detail(index: number, maxLength: number): CallDetail {
    const branch = this.board?.failedBranches[-index - 1];
    if (branch)
      return { attempts: 0, reuse: "The script threw here, outside any call.", error: branch.error, activity: [] };
    const call = this.run.calls[index - 1];
    if (!call) throw new UserError(`the run has no call ${index}`);
    return { ...callDetail(this.location.dir, this.run, call, maxLength), activity: this.activity.get(index) ?? [] };
  }

  private take(event: JournalEvent, run: RunState): void {
    this.lineCount = event.n;
    if (event.type === "run_started") [this.joins, this.activity] = [new Joins(), new Map()];
    if (event.type === "branch_failed" && event.counted) {
      const index = -run.failedBranches.length;
      this.joins.asked({ index, identity: event });
      this.askedAt.set(index, event.at);
    }
    const call = "index" in event ? run.calls[event.index - 1] : undefined;
    if (!call) return;
    if (event.type === "call_asked") {
      this.joins.asked(call);
      this.askedAt.set(call.index, event.at);
    }
    if (event.n === call.endedLine) this.joins.ended(call);
    const latest = event.type === "call_activity" || event.type === "call_retrying" ? call.activity.at(-1) : undefined;
    if (!latest) return;
    const kept = this.activity.get(call.index) ?? [];
    if (kept.push({ at: event.at, kind: latest.kind, text: shownText(latest.text) }) > KEPT_ACTIVITY) kept.shift();
    this.activity.set(call.index, kept);
  }

  private boardOf(run: RunState): Board {
    const { runId } = this.location;
    const ended = hasEnded(run);
    const phases: BoardPhase[] = [];
    const places = new Map<string, number>();
    const placeOf = (title: string, detail?: string): number => {
      const phase = { title: oneLine(title) || NO_PHASE, detail, total: 0, finished: 0, failed: 0, active: false };
      if (!places.has(title)) places.set(title, phases.push(phase) - 1);
      return places.get(title) ?? 0;
    };
    if (run.calls[0]?.description.phase === "") placeOf("");
    for (const { title, detail } of run.meta?.phases ?? []) placeOf(title, detail && oneLine(detail));
    for (const title of run.phases) placeOf(title);
    const summaryOf = changeSummaries(run);
    const calls = run.calls.map((call) => ({
      ...this.callOf(call, placeOf(call.description.phase)),
      change: hasChange(call) ? summaryOf(call) : undefined,
    }));
    const short = shortLabels(calls.map(({ label }) => label));
    for (const call of calls) {
      call.short = short.get(call.label);
      const phase = phases[call.phase] as BoardPhase;
      phase.total++;
      if (isFinished(call)) phase.finished++;
      else if (!ended) phase.active = true;
      if (call.status === "failed") phase.failed++;
    }
    const failedBranches = run.failedBranches.map(({ scope, error, phase }, at) => {
      const [index, endedAt] = [-at - 1, this.askedAt.get(-at - 1) ?? run.startedAt];
      const after = this.joins.after.get(index);
      const before = run.calls[(this.joins.sets[after ?? -1]?.[0] ?? 0) - 1];
      const place = placeOf(phase ?? before?.description.phase ?? "");
      (phases[place] as BoardPhase).failed++;
      const named = { index, key: scope, label: branchLabel(scope), kind: "branch", phase: place };
      return {
        ...named,
        status: "failed" as const,
        tools: 0,
        askedAt: endedAt,
        endedAt,
        after,
        error: shownText(error.message),
      };
    });

    const { cap } = run.parked.get(CAP_PARK) ?? {};
    const isAtCap = cap !== undefined && !cap.dayOf && !cap.subject;
    return {
      runId,
      firstRunId: run.header?.firstRunId ?? runId,
      name: oneLine(run.meta?.name ?? runId),
      description: oneLine(run.meta?.description ?? ""),
      status: run.status,
      statusText: statusText(run),
      failedCount: run.failedCount,
      ended,
      control: this.resumedBy.length > 0 ? undefined : controlOf(run, isAtCap),
      isAtCap,
      redo: run.redo,
      goesOnAs: run.setAside || run.redo ? this.resumedBy.at(-1) : undefined,
      problems: problemsOf(run, this.handle.isOutOfReach).map(shownText),
      resumedBy: this.resumedBy,
      where: whereOf(this.location),
      resumedFrom: run.header?.resumedFrom,
      providers: providersOf(run),
      startedAt: run.startedAt,
      lastEventAt: run.lastEventAt,
      tokens: tokensOf(run.usage),
      cost: costText(run.usage),
      costUsd: run.usage.costUsd,
      // A dialect that writes a report names it in the run's last log line.
      reportPath: ended ? /^report: (\/.+)$/.exec(run.logs.at(-1) ?? "")?.[1] : undefined,
      phases,
      calls,
      failedBranches,
      joins: [...this.joins.sets],
      logs: run.logs.slice(-KEPT_LOGS).map(shownText),
    };
  }

  private callOf(call: CallState, phase: number): BoardCall {
    const { index, description, status, usage, startedAt, endedAt } = call;
    const isParked =
      status === "queued" &&
      description.provider !== undefined &&
      [description.provider, CAP_PARK].some((name) => this.run.parked.has(name));
    return {
      index,
      key: description.key,
      label: oneLine(description.label),
      kind: description.kind,
      phase,
      status: isParked ? "parked" : (statusWord(status) as Standing),
      model: modelOf(call),
      tokens: usage && tokensOf(usage),
      cost: callCostText(call),
      costUsd: usage?.costUsd,
      tools: call.toolCount,
      askedAt: this.askedAt.get(index) ?? this.run.startedAt,
      startedAt,
      endedAt,
      after: this.joins.after.get(index),
      outcome: call.outcome && oneLine(outcomeText(call.outcome)),
      isUnanswered: call.outcome && call.outcome.answeredBy === undefined,
      question: status === "waiting" ? shownQuestion(call) : undefined,
    };
  }
}
