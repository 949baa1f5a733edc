// Reads all that a forge shows of one issue or pull request, and leaves out what no agent should be told.

import { type Git, mergeCommits } from "../../guest/code/index.js";
import { MINUTE } from "../../guest/support/index.js";
import { displayed, withoutInvisible } from "./displayed.js";
import type { Check, Deed, Forge, Issue, Place, Pull, Remark, User } from "./forge.js";
import { answeredBy, isMarked, keyIn, OUR_CHECKS } from "./marks.js";

/** A forge's times are whole seconds, so what comes just after a look may leave the time of change as it was. */
const SETTLE_MS = 1500;
/** An edited comment, or a new member, may not change that time either. */
const REREAD_MS = 15 * MINUTE;
const MEMBER_MS = 5 * MINUTE;

export interface ShownRemark extends Remark, Place {
  isOurs: boolean;
  /** The id of the remark that it answers, if it is ours. */
  answers?: string;
  /** The key that a review of ours gave it. */
  key?: string;
}

export interface ShownIssue extends Issue {
  isByMember: boolean;
  /** The last time that it got the trigger's label. */
  labelled?: { id: number; at: number; isByMember: boolean };
  /** Who has edited it since. */
  editedBy: "members" | "outsider" | "unknown";
}

export interface Comparison {
  baseCommit: string;
  mergeBase: string;
  conflicts: boolean;
}

export type ShownCheck = Check & { failsOnBase: boolean };

export interface SubjectView {
  issue?: ShownIssue;
  pull?: Pull;
  /** Members' remarks and ours, oldest first. */
  thread: ShownRemark[];
  checks: ShownCheck[];
  comparison?: Comparison;
}

export interface ReaderParts {
  /** Says whether our records have this comment, whose mark somebody may have removed. */
  wroteComment(id: string): boolean;
  /** Runs a task in a repository that has a pull request's head and its base's tip. */
  withCommits<T>(pull: Pull, baseCommit: string, task: (git: Git) => Promise<T>): Promise<T>;
}

/** How long a value is kept, in milliseconds. */
type Life<T> = number | ((value: T) => number);

interface Kept {
  value: unknown;
  version: string;
  until: number;
}

export class SubjectReader {
  private readonly kept = new Map<string, Kept>();
  /** What is asked once in a round, however many subjects need it. */
  private round = new Map<string, Promise<unknown>>();

  constructor(
    readonly forge: Forge,
    readonly parts: ReaderParts,
  ) {}

  /** Call this before each look at the forge. */
  beginRound(): void {
    this.round = new Map();
    for (const [key, { until }] of this.kept) if (until < Date.now() - REREAD_MS) this.kept.delete(key);
  }

  async read(issue: Issue | undefined, pull: Pull | undefined, label?: string): Promise<SubjectView> {
    const onIssue = issue ? await this.remarksOn("issue", issue) : [];
    const onPull = pull?.isOpen ? await this.remarksOn("pull", pull) : [];
    return {
      issue: issue && (await this.issueOf(issue, label)),
      pull: pull && { ...pull, title: withoutInvisible(pull.title), body: await this.bodyOf("pull", pull) },
      thread: [...onIssue, ...onPull].sort((a, b) => a.at - b.at),
      checks: [],
    };
  }

  /** Adds how its pull request stands: its checks, and whether it conflicts. */
  async complete(view: SubjectView): Promise<SubjectView> {
    const { pull } = view;
    const baseCommit = pull?.isOpen && (await this.once(`tip ${pull.base}`, () => this.forge.tipOf(pull.base)));
    if (!pull || !baseCommit) return view;
    const own = await this.checksOf(pull.commit);
    const onBase = own.some(({ state }) => state === "failed") ? await this.checksOf(baseCommit) : [];
    const failing = new Set(onBase.filter(({ state }) => state === "failed").map(jobNameOf));
    const checks = own.map((one) => ({ ...one, failsOnBase: one.state === "failed" && failing.has(jobNameOf(one)) }));
    return { ...view, checks, comparison: await this.compare(pull, baseCommit) };
  }

  isMember(user: User): Promise<boolean> {
    return this.keep(`member ${user.name}`, "", MEMBER_MS, async () => user.name !== "" && this.forge.isMember(user));
  }

  /** Git is asked, since Gitea calls every draft unmergeable, and the others may not have looked yet. */
  private compare(pull: Pull, baseCommit: string): Promise<Comparison> {
    return this.keep(`comparison ${pull.number}`, `${pull.commit} ${baseCommit}`, 4 * REREAD_MS, () =>
      this.parts.withCommits(pull, baseCommit, async (git) => ({
        baseCommit,
        mergeBase: (await git.maybe(["merge-base", pull.commit, baseCommit])) ?? baseCommit,
        conflicts: (await mergeCommits(git, pull.commit, baseCommit)).conflicts.length > 0,
      })),
    );
  }

  private async checksOf(commit: string): Promise<Check[]> {
    const all = await this.once(`checks ${commit}`, () => this.forge.checksOf(commit));
    return all.filter(({ name }) => !name.startsWith(OUR_CHECKS));
  }

  private bodyOf(on: Place["on"], { number, body }: Issue): Promise<string> {
    return this.keep(`body ${on} ${number}`, body, REREAD_MS, async () => displayed(body));
  }

  private async issueOf(issue: Issue, label: string | undefined): Promise<ShownIssue> {
    const history = await this.untilChanged(`history ${issue.number}`, issue, () => this.forge.historyOf(issue));
    const last = history.labelled.findLast((one) => one.label.toLowerCase() === label?.toLowerCase());
    const isByOutsider = async ({ by }: Deed): Promise<boolean> => !(await this.isMember(by));
    const later = history.edits.filter(({ at }) => last && at >= last.at);
    const wasTouched = (await Promise.all(later.map(isByOutsider))).includes(true);
    return {
      ...issue,
      title: withoutInvisible(issue.title),
      body: await this.bodyOf("issue", issue),
      isByMember: await this.isMember(issue.author),
      labelled: last && { id: last.id, at: last.at, isByMember: await this.isMember(last.by) },
      editedBy: wasTouched ? "outsider" : this.forge.showsAllEdits ? "members" : "unknown",
    };
  }

  private remarksOn(on: Place["on"], item: Issue): Promise<ShownRemark[]> {
    const place = { on, number: item.number };
    const read = async (): Promise<ShownRemark[]> => {
      const all = [
        ...(await this.forge.comments(place)),
        ...(on === "pull" ? await this.forge.reviews(item.number) : []),
      ];
      const shown: ShownRemark[] = [];
      for (const remark of all.filter(({ body }) => body.trim())) {
        const isRecorded = this.parts.wroteComment(remark.id);
        // Anybody can copy our mark.
        if (!isRecorded && !(await this.isMember(remark.author))) continue;
        const [body, isOurs] = [displayed(remark.body), isRecorded || isMarked(remark.body)];
        // A pull request's author may resolve its threads, member or not.
        const resolvedBy =
          remark.resolvedBy && (await this.isMember(remark.resolvedBy)) ? remark.resolvedBy : undefined;
        const marked = { answers: answeredBy(remark.body), key: keyIn(remark.body) };
        if (body) shown.push({ ...remark, ...place, ...marked, body, isOurs, resolvedBy });
      }
      return shown;
    };
    const lifeOf = (all: ShownRemark[]): number =>
      all.some(({ key, resolvedBy }) => key && !resolvedBy) ? this.forge.threadsMs : REREAD_MS;
    return this.untilChanged(`remarks ${on} ${item.number}`, item, read, lifeOf);
  }

  /** Reads again when the item has changed, once more a moment later, and then only now and then. */
  private untilChanged<T>(
    key: string,
    item: Issue | Pull,
    read: () => Promise<T>,
    life: Life<T> = REREAD_MS,
  ): Promise<T> {
    const version = `${item.updatedAt} ${"commit" in item && item.commit}`;
    const before = this.kept.get(key);
    if (before?.version !== version) this.kept.set(`changed ${key}`, { value: Date.now(), version, until: Date.now() });
    const hasSettled = Date.now() - Number(this.kept.get(`changed ${key}`)?.value ?? 0) > SETTLE_MS;
    return this.keep(key, version, hasSettled ? life : 0, read);
  }

  private async keep<T>(key: string, version: string, life: Life<T>, read: () => Promise<T>): Promise<T> {
    const before = this.kept.get(key);
    if (before?.version === version && Date.now() < before.until) return before.value as T;
    const value = await read();
    const forMs = typeof life === "number" ? life : life(value);
    // Many subjects that were read together are not all read again together.
    this.kept.set(key, { value, version, until: Date.now() + forMs * (0.5 + Math.random() / 2) });
    return value;
  }

  private once<T>(key: string, read: () => Promise<T>): Promise<T> {
    if (!this.round.has(key)) this.round.set(key, read());
    return this.round.get(key) as Promise<T>;
  }
}

/** Gitea ends a job's name with the event that ran it, which is another on the base. */
const jobNameOf = ({ name }: Check): string => name.replace(/ \((push|pull_request\w*)\)$/, "");
