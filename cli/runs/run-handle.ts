import { setTimeout as sleep } from "node:timers/promises";
import { findRunPlace, type RunPlace } from "../../daemon/runs/places.js";
import type { JournalEvent } from "../../guest/journal/events.js";
import { type CallState, hasEnded, type RunState } from "../../guest/journal/fold.js";
import { JournalReader } from "../../guest/journal/reader.js";
import { UserError } from "../../guest/support/errors.js";
import { didYouMean } from "../../guest/support/suggest.js";
import { type Control, catchUp, isLive, sendControl } from "../../guest/workflow/control.js";
import { daemon } from "../connection.js";

const POLL_MS = 100;

export type OnEvent = (event: JournalEvent, run: RunState) => void;

/** One run, on the host or in a sandbox, for whatever reads or steers it. Each read folds only what is new. */
export class RunHandle {
  readonly runId: string;
  private reader: JournalReader;

  constructor(readonly place: RunPlace) {
    this.runId = place.runId;
    this.reader = new JournalReader(place.dir);
  }

  static find(runId: string): RunHandle {
    return new RunHandle(findRunPlace(runId));
  }

  async read(onEvent?: OnEvent): Promise<RunState> {
    // "Interrupted" is a reader's guess and no event, so it must not outlast a sandbox that was out of reach.
    if (this.reader.run.status === "interrupted" && (this.reader.hasGrown() || (await this.reach())))
      this.reader = new JournalReader(this.place.dir);
    const { reader } = this;
    return catchUp(reader, () => this.reach(), onEvent && ((event) => onEvent(event, reader.run)));
  }

  /** Reads until `enough` holds, or the run has ended. */
  async follow(onEvent?: OnEvent, enough: (run: RunState) => boolean = () => false): Promise<RunState> {
    for (; ; await sleep(POLL_MS)) {
      const run = await this.read(onEvent);
      if (hasEnded(run) || enough(run)) return run;
    }
  }

  async control(control: Control): Promise<void> {
    if (await this.reach(control)) return;
    throw new UserError(`${this.runId} is not live: it is ${(await this.read()).status}`);
  }

  /** Resolves to whether its engine lives. */
  private async reach(control?: Control): Promise<boolean> {
    const { dir, owner } = this.place;
    if (owner) {
      const { live, error } = await daemon().controlRun(owner.project, owner.agent, this.runId, control);
      if (error) throw new UserError(error);
      return live;
    }
    const live = await isLive(dir);
    if (live && control) await sendControl(dir, control);
    return live;
  }
}

/** The call that a person means: by its key, its number (`3` or `a3`), its label, or the `key` that the script gave it. */
export function findCall({ calls }: RunState, name: string): CallState {
  const ways: ((call: CallState) => boolean)[] = [
    ({ description }) => description.key === name,
    ({ identity, description }) => identity.name === name || description.label === name,
    ({ index }) => name === `${index}` || name === `a${index}`,
  ];
  for (const way of ways) {
    const [call, another] = calls.filter(way);
    if (call && another)
      throw new UserError(
        `"${name}" could be more than one call: ${call.description.key} or ${another.description.key}`,
      );
    if (call) return call;
  }
  const known = calls.flatMap(({ description }) => [description.key, description.label]);
  throw new UserError(`the run has no call "${name}".${didYouMean(name, known)}`);
}
