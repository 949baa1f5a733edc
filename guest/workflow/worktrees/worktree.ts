import { join } from "node:path";
import {
  type Checkout,
  changeBranch,
  commitOfState,
  GitError,
  giveBranch,
  type Left,
  MAX_IGNORED_BYTES,
  MAX_IGNORED_FILES,
  namesText,
  type Snapshots,
  tipsOf,
  type WorktreeOrder,
} from "../../code/index.js";
import {
  CallFailure,
  type CallIdentity,
  type CallResult,
  type CodeState,
  type Made,
  RunFault,
} from "../../journal/index.js";
import type { CommandOrder } from "../../process/index.js";
import { canonicalJson, clip, MB, messageOf, sha256 } from "../../support/index.js";
import type { CallContext, PreparedCall } from "../call.js";
import type { CheckoutSite } from "./site.js";

export interface WorktreeTerms {
  /** Absent for an isolated call, whose worktree is named after it. */
  id?: string;
  base: string | undefined;
  /** It only tries a change out, so nothing in it is anybody's work. */
  isScratch?: boolean;
}

/** What a worktree needs of its run. */
export interface Surround {
  site: CheckoutSite;
  runId: string;
  isRemote(): boolean;
  concurrency(): number;
  warn(message: string): void;
}

/** A private checkout in which calls work in turn. Its state is in the run's store, and its folder comes and goes. */
export class Worktree {
  /** Changes with each call that wrote here, so that the next call's content depends on all that it finds. */
  found: string;
  made: Made = {};
  private state?: CodeState;
  private readonly again: CommandOrder[] = [];
  private checkout?: Checkout;
  /** The name of its branch in this run. */
  private name?: string;

  constructor(
    readonly terms: WorktreeTerms,
    private readonly surround: Surround,
  ) {
    this.found = terms.base ?? "";
  }

  /** `command` is the call's, if it is one. */
  visit(command?: CommandOrder): Pick<PreparedCall, "visit" | "settle"> {
    const { site, isRemote } = this.surround;
    let hasEntered = false;
    let left: Left | undefined;
    const order = (): WorktreeOrder => ({ base: this.base, state: left?.state ?? this.state, again: this.again });
    return {
      visit: {
        isOnly: this.terms.id === undefined,
        enter: async (context) => {
          if (isRemote()) return site.prefix;
          if (!hasEntered) this.checkout = await site.occupy(context, order(), this.checkout).catch(failing);
          hasEntered = true;
          return join(String(this.checkout?.top), site.prefix);
        },
        async travel(_context, attempt) {
          const done = await attempt(order());
          left = done.left ?? left;
          return done;
        },
        leave: async (context) => {
          if (hasEntered && this.checkout) left = await this.take(this.checkout);
          if (left) await this.record(left, context).catch(failing);
          if (left?.fault)
            throw new CallFailure(
              "git",
              `the call broke its worktree's repository, and its files were kept: ${left.fault}`,
            );
        },
      },
      settle: (result, identity) => this.settle(result, identity, left, command),
    };
  }

  private get base(): string {
    const { repository } = this.surround.site.snapshots;
    if (!this.terms.base)
      throw new RunFault("git", `a worktree needs a git repository with a commit, and ${repository.top} has none`);
    return this.terms.base;
  }

  private async take(checkout: Checkout): Promise<Left> {
    try {
      return await checkout.take();
    } catch (error) {
      this.surround.site.abandon(checkout);
      this.checkout = undefined;
      throw new CallFailure(
        "git",
        `what the call left could not be stored, and stays in ${checkout.top}: ${messageOf(error)}`,
      );
    }
  }

  private async record(
    { state, kept, unkept, madeUnkept }: Left,
    { facts, index, description }: CallContext,
  ): Promise<void> {
    const { site, runId, warn } = this.surround;
    const { base, terms } = this;
    const { git } = site.snapshots;
    const before = this.state ?? { tree: await git.treeOf(base), commit: base };
    const changed = state.tree !== before.tree || state.commit !== before.commit;
    Object.assign(facts, {
      worktree: terms.id ?? `${runId}-a${index}`,
      base,
      left: state,
      changed,
      unkept: madeUnkept,
    });
    if (terms.isScratch) return;

    this.name ??= `a${index}`;
    const names = Object.entries(kept).map(([what, commit]) => [changeBranch(runId, `${this.name}-${what}`), commit]);
    facts.kept = names.length > 0 ? Object.fromEntries(names) : undefined;
    if (madeUnkept)
      warn(
        `"${description.label}" left ignored files that are past ${MAX_IGNORED_BYTES / MB} MB or ${MAX_IGNORED_FILES} files, and will not be kept: ${namesText(unkept)}`,
      );
    if (!changed) facts.changes = this.made.changes;
    const head = changed && (await commitOfState(git, base, state, description.label));
    if (head)
      await handBack(
        site.snapshots,
        { base, head, branch: changeBranch(runId, this.name) },
        facts,
        warn,
        tipsOf(state),
      );
  }

  /** `left` is absent where the result was reused, or the call never got here. */
  private settle(
    result: CallResult,
    { content }: CallIdentity,
    left: Left | undefined,
    command: CommandOrder | undefined,
  ): void {
    const { site, concurrency } = this.surround;
    const { checkout, terms } = this;
    if (result.left) {
      const isSame = canonicalJson(result.left) === canonicalJson(this.state);
      this.state = result.left;
      this.made = { worktree: terms.id, base: result.base, changes: result.changes, kept: result.kept };
      this.found = sha256(`${this.found} ${content} ${result.left.tree}`);
      if (result.unkept && command) this.again.push(command);
      if (!left && isSame && !result.unkept) return;
    } else if (!left) return;
    if (!checkout) return;
    const forget = (): void => {
      this.checkout = undefined;
    };
    if (left && terms.id && !terms.isScratch)
      site.rest(checkout, concurrency(), left.unkept.length > 0 ? undefined : forget);
    else {
      forget();
      site.discard(checkout);
    }
  }
}

/** A fault of git in a worktree fails that call, and not the run. */
export function failing(error: unknown): never {
  throw error instanceof GitError ? new CallFailure("git", error.message) : error;
}

/** Keeps a change with the run, and makes it a branch of the workspace's repository. `known` are in the store already. */
export async function handBack(
  snapshots: Snapshots,
  { base, head, branch }: { base: string; head: string; branch: string },
  facts: Made,
  warn: Surround["warn"],
  known: string[] = [],
): Promise<void> {
  await snapshots.keepCommit(head, [base, ...known.filter((tip) => tip !== head)]);
  const status = (await snapshots.diff(base, head)).map((one) => `${one.status}\t${one.path}`).join("\n");
  facts.changes = { branch, head, status: clip(status, 4000) };
  await giveBranch(snapshots, branch, head, base).catch((error) =>
    warn(`the branch ${branch} could not be made, so its change is only kept with the run: ${messageOf(error)}`),
  );
}
