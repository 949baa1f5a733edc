import type { JobProgress } from "../../../daemon/jobs/progress.js";
import { shortId } from "../../../daemon/support/ids.js";
import type { RunState } from "../../../guest/journal/index.js";
import { emptyRun, fold } from "../../../guest/journal/index.js";
import { oneLine } from "../../../guest/support/index.js";
import type { Progress } from "../../views/text/progress.js";

/** The lines of a job's log that are shown as they come. */
const TOLD = ["log", "run.waiting", "run.retrying", "run.recovered", "workflow.resuming", "workflow.set_aside"].map(
  (type) => `scheduler.${type}`,
);

/** Folds a job's progress into the state of its runs, and shows it if there is anywhere to. */
export class JobWatcher {
  readonly runs = new Map<string, RunState>();
  /** Those that were not shown as they came. */
  readonly warnings: string[] = [];

  constructor(
    public progress?: Progress,
    private readonly skippedRuns: string[] = [],
  ) {}

  /** Leaves the terminal to something else. */
  goQuiet(): void {
    this.progress?.close();
    this.progress = undefined;
  }

  onStopping(): void {
    this.progress?.line("Stopping the job and its agents…");
  }

  take(news: JobProgress): void {
    if ("runId" in news && this.skippedRuns.includes(news.runId)) return;
    if (news.type === "unreadable") {
      this.warnings.push(news.message);
    } else if (news.type === "event") {
      const { runId, event } = news;
      const run = this.runs.get(runId) ?? emptyRun();
      this.runs.set(runId, run);
      fold(run, event);
      this.progress?.event(event, run);
      if (!this.progress && event.type === "log" && event.level === "warn") this.warnings.push(event.message);
    } else if (news.type === "output") {
      return;
    } else if (TOLD.includes(news.logType)) {
      this.progress?.line(oneLine(news.message ?? ""));
    } else if (news.logType.startsWith("scheduler.sandbox.")) {
      const what = news.logType.slice("scheduler.sandbox.".length);
      this.progress?.line(`Sandbox ${shortId(news.sandboxId ?? "")} ${news.message ?? what}`);
    }
  }
}
