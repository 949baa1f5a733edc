import { idOfQuestion, type Question, takesWords } from "../../../guest/journal/index.js";
import { messageOf } from "../../../guest/support/index.js";
import type { RunLocation } from "../../runs/locations.js";
import { findRunLocation } from "../../runs/locations.js";
import { resumeOffer } from "../../runs/offer.js";
import { trueQuestion } from "../../runs/questions.js";
import { RunHandle } from "../../runs/run-handle.js";
import { type Steering, steer } from "../../runs/steer.js";
import { saveWorkflow } from "../../workflows/save.js";
import { type Board, type BoardCall, canRestart, isUnderWay, nameOf, nodesOf, warningOf } from "../board/board.js";
import { BoardReader } from "../board/board-reader.js";
import { shownText } from "../board/call-detail.js";

const REFRESH_MS = 300;
const NOTICE_MS = 8000;
const PAGE = 10;

/** A question in the footer, which takes the keys until it is answered. Without `choices`, `y` is yes. */
export interface Asking {
  text: string;
  /** This takes the place of the call's detail. */
  detail?: string;
  choices?: string[];
  chosen: number;
  /** This is there where the answer is typed. */
  typed?: string;
  act(choice?: string): void;
}

const clamp = (value: number, length: number): number => Math.max(0, Math.min(value, length - 1));

/** What the dashboard shows, and what its keys do. */
export class Dashboard {
  showsDetail = true;
  /** The first line of the detail that is shown. Whoever draws it keeps it in range. */
  scroll = 0;
  asking?: Asking;
  onChange: () => void = () => {};
  readonly closed: Promise<void>;
  private resolveClosed: () => void = () => {};
  private isClosed = false;
  private timer?: NodeJS.Timeout;
  /** Until a person moves, the view follows the run. */
  private picked?: { phase: number; row: number };
  private said?: { text: string; until: number };
  /** A run that a person has gone to is not left for the one that it goes on as. */
  private stayAt?: string;
  private busyCount = 0;
  private leavesWhenIdle = false;

  constructor(
    public reader: BoardReader,
    public board: Board,
    private closesAtEnd: boolean,
  ) {
    this.closed = new Promise((resolve) => {
      this.resolveClosed = resolve;
    });
    void this.poll();
  }

  get location(): RunLocation {
    return this.reader.location;
  }

  get notice(): string | undefined {
    return this.said && (this.busyCount > 0 || Date.now() < this.said.until) ? this.said.text : undefined;
  }

  get selection(): { phase: number; calls: BoardCall[]; row: number; call?: BoardCall } {
    const all = nodesOf(this.board);
    const having = (status: string): BoardCall | undefined => all.find((call) => call.status === status);
    const followed =
      having("waiting") ?? having("running") ?? all.find(isUnderWay) ?? having("interrupted") ?? all.at(-1);
    const phase = this.picked?.phase ?? followed?.phase ?? 0;
    const calls = all.filter((call) => call.phase === phase);
    const row = clamp(this.picked?.row ?? calls.indexOf(followed as BoardCall), calls.length);
    return { phase, calls, row, call: calls[row] };
  }

  async show(location: RunLocation): Promise<void> {
    if (location.dir === this.location.dir) return;
    const reader = new BoardReader(location);
    [this.board, this.reader] = [await reader.read(), reader];
    [this.picked, this.asking, this.scroll] = [undefined, undefined, 0];
    this.onChange();
  }

  closeAtEnd(): void {
    this.closesAtEnd = true;
  }

  /** `key` is a character, or a name such as `up`. */
  press(key: string): void {
    if (key === "ctrl-c") this.close();
    else if (this.asking) this.answer(this.asking, key);
    else if (!this.move(key)) this.command(key);
    this.onChange();
  }

  private close(): void {
    this.isClosed = true;
    clearTimeout(this.timer);
    this.resolveClosed();
  }

  private async poll(): Promise<void> {
    await this.refresh();
    const isDone = this.leavesWhenIdle || (this.closesAtEnd && this.board.ended && !this.board.redo);
    if (isDone && this.busyCount === 0) this.close();
    if (!this.isClosed) this.timer = setTimeout(() => this.poll(), REFRESH_MS);
  }

  private async refresh(): Promise<void> {
    const { reader } = this;
    const board = await reader.read().catch((error) => this.say(`Error: ${messageOf(error)}`));
    if (board && reader === this.reader) this.board = board;
    const { goesOnAs, runId } = this.board;
    if (goesOnAs && runId !== this.stayAt)
      await this.show(findRunLocation(goesOnAs)).catch((error) => this.say(`Error: ${messageOf(error)}`));
    this.onChange();
  }

  private say(text: string): void {
    this.said = { text, until: Date.now() + NOTICE_MS };
  }

  private move(key: string): boolean {
    const { phase, calls, row } = this.selection;
    const rows = { up: row - 1, down: row + 1, pageUp: row - PAGE, pageDown: row + PAGE, home: 0, end: calls.length };
    if (Object.hasOwn(rows, key)) this.picked = { phase, row: clamp(rows[key as keyof typeof rows], calls.length) };
    else if (key === "left" || key === "right")
      this.picked = { phase: clamp(phase + (key === "left" ? -1 : 1), this.board.phases.length), row: 0 };
    else if (key === "f") this.picked = undefined;
    else return false;
    this.scroll = 0;
    return true;
  }

  private command(key: string): void {
    const { board } = this;
    const { call } = this.selection;
    if (key === "q" || key === "escape") this.leave();
    else if (key === "return") this.showsDetail = !this.showsDetail;
    else if (key === "j" || key === "k") this.scroll = Math.max(0, this.scroll + (key === "j" ? 1 : -1));
    else if (key === "p") this.pauseOrResume();
    else if (key === "[" || key === "]") this.visit(key === "[" ? board.resumedFrom : board.resumedBy.at(-1));
    else if (key === "a") this.approve(call?.question ? call : board.calls.find(({ question }) => question));
    else if (key === "s") this.save();
    else if (key === "r" && call && canRestart(board, call))
      this.confirm({ type: "restart-call", call: call.key, inPlace: isUnderWay(call), inBackground: true }, call);
    else if (key !== "x" && key !== "X") return;
    else if (board.ended) this.say("The run has ended.");
    else if (key === "X" || !call) this.confirm({ type: "stop" });
    else if (isUnderWay(call)) this.confirm({ type: "stop-call", call: call.key }, call);
    else this.say(`${nameOf(call)} is not under way. X stops the run.`);
  }

  private pauseOrResume(): void {
    const { control, ended, isAtCap, redo } = this.board;
    if (!control) return;
    if (!ended && (!isAtCap || redo)) return void this.send({ type: control, inPlace: true });
    void this.work("Working out what a resume would pay for…", async () => {
      const { text, limit, restore, isPointless } = await resumeOffer(new RunHandle(this.location));
      if (isPointless) return `There is nothing to resume. ${text}`;
      const act = (typed?: string): void => {
        if (limit && !(Number(typed) > 0)) return void this.say("That is no amount, so nothing was changed.");
        this.send({ type: "resume", inPlace: !ended, restore, ...(limit && { [limit.name]: Number(typed) }) });
      };
      const question = limit ? `${limit.title}:` : restore ? "Restore and resume?" : "Resume as a new run?";
      this.asking = { text: question, detail: text, typed: limit && String(limit.suggested), chosen: 0, act };
      return "";
    });
  }

  private visit(runId: string | undefined): void {
    if (!runId) return;
    this.stayAt = runId;
    void this.work("Opening…", async () => this.show(findRunLocation(runId)).then(() => `This is ${runId}.`));
  }

  private leave(): void {
    this.leavesWhenIdle = true;
    if (this.busyCount === 0) this.close();
    else this.say("Closing as soon as the last control has taken effect…");
  }

  private confirm(steering: Steering & { type: Parameters<typeof warningOf>[0] }, call?: BoardCall): void {
    this.asking = { text: warningOf(steering.type, call), chosen: 0, act: () => this.send(steering) };
  }

  private approve(call: BoardCall | undefined): void {
    if (!call?.question) return void this.say("No call is waiting for an answer.");
    const { index } = call;
    const recorded = this.reader.run.calls[index - 1]?.question ?? call.question;
    const show = ({ id: shown, text, choices, detail }: Question & { id: string }): void => {
      const send = (answer?: string, words?: string): void =>
        this.send({ type: "approve", call: index, answer, words, shown });
      const more = detail ? ` Read it first: agent-compose workflow questions ${this.location.runId}` : "";
      const act = (answer: string = ""): void => {
        if (!takesWords({ detail }, answer)) return void send(answer);
        this.asking = { text: "What should change?", typed: "", chosen: 0, act: (words) => send(answer, words) };
      };
      this.asking = { text: shownText(text) + more, choices, chosen: 0, act };
    };
    if (!this.location.owner) return void show({ ...call.question, id: idOfQuestion(recorded) });
    void this.work("Asking the daemon…", async () => {
      show(await trueQuestion(new RunHandle(this.location), index, recorded));
      return "";
    });
  }

  private save(): void {
    const { runId, name } = this.board;
    const saving = async (): Promise<string> => {
      return `Saved ${(await saveWorkflow(runId, process.cwd())).workflowPath}`;
    };
    const text = `Save as ${name} in ${process.cwd()}, over any saved one of that name?`;
    this.asking = { text, chosen: 0, act: () => void this.work("Saving…", saving) };
  }

  private answer(asking: Asking, key: string): void {
    const { choices, typed } = asking;
    if (typed !== undefined && key !== "escape") return void this.type(asking, typed, key);
    if (choices && key !== "return" && key !== "escape" && key !== "q") {
      const step = { left: -1, up: -1, right: 1, down: 1 }[key] ?? 0;
      asking.chosen = clamp(asking.chosen + step, choices.length);
      return;
    }
    this.asking = undefined;
    if (choices ? key === "return" : key.toLowerCase() === "y") asking.act(choices?.[asking.chosen]);
    else this.say("Nothing was changed.");
  }

  private type(asking: Asking, typed: string, key: string): void {
    if (key === "return") {
      this.asking = undefined;
      asking.act(typed);
    } else if (key === "backspace" || key === "delete") asking.typed = [...typed].slice(0, -1).join("");
    else if ([...key].length === 1) asking.typed = typed + key;
  }

  private send(steering: Steering): void {
    void this.work("Sending…", async () => {
      const { handle, message } = await steer(new RunHandle(this.location), steering);
      await this.show(handle.location);
      return message;
    });
  }

  private async work(meanwhile: string, task: () => Promise<string>): Promise<void> {
    this.busyCount++;
    this.say(meanwhile);
    this.say(await task().catch((error) => `Error: ${messageOf(error)}`));
    await this.refresh();
    this.busyCount--;
  }
}
