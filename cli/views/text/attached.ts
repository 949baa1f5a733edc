import { Home } from "../../../daemon/support/home.js";
import type { JournalEvent, RunState, Update } from "../../../guest/journal/index.js";
import {
  emptyRun,
  fold,
  loadValue,
  markInterrupted,
  outcomeOf,
  refusedOutcome,
  updateOf,
} from "../../../guest/journal/index.js";
import { abortOnSignals } from "../../../guest/process/index.js";
import { isReview } from "../../../guest/reviews/index.js";
import { runEngine } from "../../../guest/start/index.js";
import { EXIT, messageOf, UserError } from "../../../guest/support/index.js";
import type { RunRequest } from "../../../guest/workflow/index.js";
import { ofJob } from "../../link/client.js";
import { daemon } from "../../link/connection.js";
import type { RunLocation } from "../../runs/locations.js";
import type { Start } from "../../runs/start.js";
import { orderRun } from "../../runs/start.js";
import { printJson, printValue, tell, warn } from "../../support/print.js";
import { Progress } from "./progress.js";
import { reviewText } from "./review.js";
import { summaryLines } from "./run-text.js";

type Ended = { run: RunState; runDir: string };

/** Where a dialect's users expect something else of the command. */
export interface Manners {
  exitCode(run: RunState): number;
  /** Stands in for the progress and the result. */
  output?: { event(event: JournalEvent, run: RunState): void; end(): void };
}

function failUnlessCompleted(runId: string, run: RunState, manners?: Manners): void {
  if (run.status !== "completed")
    throw new UserError(run.error?.message ?? `${runId} was interrupted`, manners?.exitCode(run) ?? EXIT.failed);
  // An Open Dynamic Workflow file keeps its own exit codes.
  if (run.dialect !== "odw" && !run.verdict?.passed)
    throw new UserError(
      `${run.verdict?.reason}\nA resume runs again only what failed. --allow-failures tolerates some.`,
      EXIT.failed,
    );
}

/** Prints the result and the summary of a run that has ended, and throws if it did not complete. */
export async function showEnding({ runId, dir }: RunLocation, run: RunState, manners?: Manners): Promise<void> {
  const result = run.result && loadValue(dir, run.result);
  const reviewed = isReview(result) || run.notes.has("review");
  if (reviewed) printValue(reviewText(dir, run));
  else if (run.result) printValue(result);
  summaryLines(runId, run).forEach(tell);
  failUnlessCompleted(runId, run, manners);
}

/** A run that the command line waits for and shows. With `json`, it prints exactly one outcome, whatever happens. */
export class AttachedRun {
  private readonly updates: Update[] = [];
  private progress?: Progress;
  private output?: Manners["output"];

  constructor(
    public runId: string,
    private readonly json: boolean,
  ) {}

  async run({ request, owner, resumed }: Start, manners?: Manners): Promise<void> {
    if (!this.json) this.output = manners?.output;
    if (!this.json && !this.output) this.progress = new Progress();
    const { signal } = abortOnSignals();
    const running = owner
      ? this.inSandbox(request, owner, signal)
      : runEngine(request, { signal, resumed, onEvent: (event, run) => this.take(event, run) });
    const { run, runDir } = await running.finally(() => this.progress?.close()).catch((error) => this.refuse(error));
    if (!this.json && !this.output) return showEnding({ runId: this.runId, dir: runDir }, run, manners);
    if (this.output) this.output.end();
    else printJson(outcomeOf(this.runId, runDir, run, this.updates, ""));
    failUnlessCompleted(this.runId, run, manners);
  }

  /** For a request that was refused before a run existed. */
  refuse(refusal: unknown): never {
    if (this.json) printJson(refusedOutcome(this.runId, refusal));
    throw refusal;
  }

  private take(event: JournalEvent, run: RunState): void {
    (this.output ?? this.progress)?.event(event, run);
    const update = this.json && updateOf(this.runId, run, event);
    if (update) this.updates.push(update);
  }

  private async inSandbox(
    request: RunRequest,
    owner: NonNullable<Start["owner"]>,
    signal: AbortSignal,
  ): Promise<Ended> {
    const jobId = (await orderRun(request, owner)).run_id;
    const stop = (): void =>
      void daemon()
        .ask(ofJob.stop.$post, { param: { job: jobId }, json: { reason: String(signal.reason) } })
        .catch((error) => warn(messageOf(error)));
    if (signal.aborted) stop();
    signal.addEventListener("abort", stop);
    // The daemon resumes a run whose engine has died, so the job's last run is the one that counts.
    let [runId, run] = [this.runId, emptyRun()];
    const job = await daemon().followJob(jobId, (news) => {
      if (news.type === "unreadable") warn(news.message);
      if (news.type !== "event") return;
      if (news.event.type === "run_started") [runId, run] = [news.runId, emptyRun()];
      if (news.runId !== runId) return;
      fold(run, news.event);
      this.take(news.event, run);
    });
    if (!run.header) throw new UserError(job.error ?? `the job is ${job.status}`, EXIT.failed);
    markInterrupted(run);
    this.runId = runId;
    return { run, runDir: new Home().runDirOf(owner, runId) };
  }
}
