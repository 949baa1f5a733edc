import { setTimeout as sleep } from "node:timers/promises";
import type { RunReach } from "../../daemon/api/routes/runs.js";
import type { CallState, Control, JournalEvent, RunState } from "../../guest/journal/index.js";
import {
  awaiting,
  catchUp,
  hasEnded,
  isLive,
  JournalReader,
  MAX_WORDS_LENGTH,
  noteOutputs,
  redirections,
  sendControl,
} from "../../guest/journal/index.js";
import { didYouMean, UserError } from "../../guest/support/index.js";
import { actor } from "../link/actor.js";
import { inProject } from "../link/client.js";
import { daemon, ifDaemonRuns, runningDaemon } from "../link/connection.js";
import { findRunLocation, newestOf, type RunLocation } from "./locations.js";
import { successorsOf } from "./successors.js";

const POLL_MS = 100;

export type OnEvent = (event: JournalEvent, run: RunState) => void;

/** One run, on the host or in a sandbox, for whatever reads or steers it. Each read folds only what is new. */
export class RunHandle {
  readonly runId: string;
  private reader: JournalReader;

  /** The last read could not ask the daemon whether the run's engine lives. */
  isOutOfReach = false;

  /** One that `onlyLooks` starts no daemon, since one that was stopped on purpose would fire its triggers again. */
  constructor(
    readonly location: RunLocation,
    private readonly onlyLooks: boolean = false,
  ) {
    this.runId = location.runId;
    this.reader = new JournalReader(location.dir);
  }

  static find(runId: string): RunHandle {
    const location = findRunLocation(runId);
    if (!location.owner) noteOutputs(newestOf(location).dir, redirections());
    return new RunHandle(location);
  }

  async read(onEvent?: OnEvent): Promise<RunState> {
    // "Interrupted" is a reader's guess and no event, so it must not outlast a sandbox that was out of reach.
    if (this.reader.run.status === "interrupted" && (this.reader.hasGrown() || (await this.reach())))
      this.reader = new JournalReader(this.location.dir);
    const { reader } = this;
    const take = onEvent && ((event: JournalEvent): void => onEvent(event, reader.run));
    const run = await catchUp(reader, () => this.reach(), take);
    const { owner } = this.location;
    const awaited = run.setAside && owner && (await this.askDaemon(owner)).awaited;
    return awaited ? awaiting(run, awaited) : run;
  }

  /** Resolves to the run that has taken this one's place after it was set aside, if there is one yet. */
  async successor(): Promise<RunHandle | undefined> {
    const next = this.location.owner && (await this.read()).setAside && successorsOf(this.location).at(-1);
    return next ? new RunHandle(findRunLocation(next), this.onlyLooks) : undefined;
  }

  /** Resolves to the run that this one goes on as: itself, unless it was set aside. */
  async latest(): Promise<RunHandle> {
    return (await this.successor())?.latest() ?? this;
  }

  /** Reads until `enough` holds, or the run has ended. */
  async follow(onEvent?: OnEvent, enough: (run: RunState) => boolean = () => false): Promise<RunState> {
    for (; ; await sleep(POLL_MS)) {
      const run = await this.read(onEvent);
      if (hasEnded(run) || enough(run)) return run;
    }
  }

  /** Resolves to what the daemon has to say of it, if anything. */
  async control(control: Control): Promise<string | undefined> {
    const { dir, owner } = this.location;
    const { live, note } = owner ? await this.askDaemon(owner, control) : { live: await isLive(dir), note: undefined };
    if (live && !owner) await sendControl(dir, control);
    if (live) return note;
    throw new UserError(`${this.runId} is not live: it is ${(await this.read()).status}`);
  }

  /** Answers a call's question in the name of whoever acts. */
  answer(call: number, answer: string, words?: string, shown?: string): Promise<string | undefined> {
    if (words && words.length > MAX_WORDS_LENGTH)
      throw new UserError(`the message can have ${MAX_WORDS_LENGTH} characters at most`);
    return this.control({ type: "approve", call, answer, by: actor(), words, shown });
  }

  /** Resolves to whether its engine lives. */
  private async reach(): Promise<boolean> {
    const { dir, owner } = this.location;
    return owner ? (await this.askDaemon(owner)).live : isLive(dir);
  }

  private async askDaemon(owner: NonNullable<RunLocation["owner"]>, control?: Control): Promise<RunReach> {
    const request = { param: { ...owner, run: this.runId }, json: { control } };
    const route = inProject.agents[":agent"].runs[":run"].control.$post;
    const reply = await (this.onlyLooks
      ? ifDaemonRuns(runningDaemon().ask(route, request))
      : daemon().ask(route, request));
    this.isOutOfReach = !reply;
    // Engines outlive a daemon that was killed.
    if (!reply) return { live: true };
    if (reply.error) throw new UserError(reply.error);
    return reply;
  }
}

/** The call that a person means: by its key, its number (`3` or `a3`), its label, or the `key` that the script gave it. */
export function findCall({ calls }: RunState, given: string | number): CallState {
  const name = String(given);
  const numbered = typeof given === "number" && calls[given - 1];
  if (numbered) return numbered;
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
