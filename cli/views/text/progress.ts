import type { JournalEvent, RunState } from "../../../guest/journal/index.js";
import { costText, hasEnded, tokensOf } from "../../../guest/journal/index.js";
import { formatCount, formatDuration, tell } from "../../support/print.js";
import { askInTurn } from "./questions.js";
import { countsText, eventLine, statusWords } from "./run-text.js";

const REFRESH_MS = 250;
const CLEAR_LINE = "\r\x1b[2K";

/** Shows runs as they go, on standard error: plain lines, and on a terminal a line of totals below them. */
export class Progress {
  private readonly timer?: NodeJS.Timeout;
  private run?: RunState;
  private showsTotals = false;

  constructor() {
    if (process.stderr.isTTY && process.env.TERM !== "dumb")
      this.timer = setInterval(() => this.drawTotals(), REFRESH_MS).unref();
  }

  event(event: JournalEvent, run: RunState): void {
    this.run = run;
    const line = eventLine(event, run);
    if (line) this.line(line);
    const call = event.type === "call_waiting" && process.stdin.isTTY && this.timer && run.calls[event.index - 1];
    if (call) askInTurn(run, call);
  }

  line(text: string): void {
    this.clearTotals();
    tell(text);
  }

  close(): void {
    clearInterval(this.timer);
    this.clearTotals();
  }

  private drawTotals(): void {
    const { run } = this;
    // While a question is open, the line is the prompt's.
    if (!run || hasEnded(run) || run.waitingCount > 0) return;
    const text = `${statusWords(run)}: calls ${countsText(run)}, ${formatCount(tokensOf(run.usage))} tokens, ${costText(run.usage)}, ${formatDuration(Date.now() - run.startedAt)}`;
    process.stderr.write(CLEAR_LINE + text.slice(0, (process.stderr.columns || 80) - 1));
    this.showsTotals = true;
  }

  private clearTotals(): void {
    if (this.showsTotals) process.stderr.write(CLEAR_LINE);
    this.showsTotals = false;
  }
}
