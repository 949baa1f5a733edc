// A worktree is a private copy of a commit in which calls work in turn. For example:
//
//   const tree = await worktree();    names the commit, and makes no folder yet
//   await tree.agent("Fix it");       gets a checkout; what it leaves is stored with the run, as a state and a change
//   await tree.shell("npm test");     works in the same checkout, or in one that is built again from that state
//
// So the folder comes and goes (`checkouts.ts`), and a resume needs only the journal and the run's store.

import { join } from "node:path";
import {
  type CheckoutState,
  changeBranch,
  commitOfState,
  type EarlierCommand,
  MAX_IGNORED_BYTES,
  MAX_IGNORED_FILES,
  namesText,
  tipsOf,
  type WorktreeSpec,
} from "../../code/index.js";
import type { CallRunner, Executed } from "../../executors/index.js";
import {
  CallFailure,
  type CallIdentity,
  type CallResult,
  type CodeState,
  RunFault,
  type SavedWork,
} from "../../journal/index.js";
import type { CommandSpec } from "../../process/index.js";
import { canonicalJson, MB, messageOf, sha256 } from "../../support/index.js";
import { type CallContext, type CallOutcome, NO_EFFECT, type PreparedCall, type Workplace } from "../call.js";
import type { WorktreeCheckout } from "./checkout-maker.js";
import type { Checkouts } from "./checkouts.js";
import { rethrowAsCallFailure, saveChange } from "./save-change.js";

export interface WorktreeReference {
  /** An isolated call gives none, and its worktree is named after it. */
  id?: string;
  base: string | undefined;
  /** The worktree only tries a change out, so nothing in it is anybody's work. */
  isScratch?: boolean;
}

/** One that `standsAlone` has `inputs: []`, and is not run again for the sake of services. */
export type WorktreeCommand = CommandSpec & { standsAlone: boolean };

/** What a worktree needs of its run. */
export interface WorktreeServices {
  checkouts: Checkouts;
  executor: CallRunner;
  options: { concurrency: number };
  warn(message: string): void;
}

export class Worktree {
  /** This changes with each call that worked here, so that the next call's content depends on all that it finds. */
  history: string;
  saved?: SavedWork;
  private state?: CodeState;
  private readonly rebuildCommands: EarlierCommand[] = [];
  private checkout?: WorktreeCheckout;
  /** The last part of its branch's name in this run. */
  private name?: string;

  constructor(
    private readonly reference: WorktreeReference,
    private readonly run: WorktreeServices,
  ) {
    this.history = reference.base ?? "";
  }

  /** Returns the parts that put one call here. `command` is the call's, if it is one. */
  admit(command?: WorktreeCommand): Pick<PreparedCall, "workplace" | "onResult"> {
    const { checkouts, executor } = this.run;
    let [isOccupied, looked] = [false, false];
    let after: CheckoutState | undefined;
    const spec = (): WorktreeSpec => ({
      base: this.base,
      state: after?.state ?? this.state,
      rebuildCommands: this.rebuildCommands,
    });
    const noteState = <Result>(done: Executed<Result>): Result => {
      after = done.checkout ?? after;
      return done;
    };
    const runner = (): CallRunner => this.checkout?.runner ?? executor;
    const workplace: Workplace = {
      runner: {
        isRemote: executor.isRemote,
        runAgent: (request, hooks) => runner().runAgent(request, hooks, spec()).then(noteState),
        runCommand: (request, hooks) => runner().runCommand(request, hooks, spec()).then(noteState),
      },
      mayWriteWorkspace: false,
      enter: async () => {},
      touch() {
        looked = true;
      },
      cwd: async (context) => {
        if (executor.isRemote) return checkouts.maker.prefix;
        if (!isOccupied)
          this.checkout = await checkouts.occupy(context, spec(), this.checkout).catch(rethrowAsCallFailure);
        isOccupied = true;
        return join(String(this.checkout?.top), checkouts.maker.prefix);
      },
      leave: async (context) => {
        const checkout = isOccupied ? this.checkout : undefined;
        try {
          after = (await checkout?.take()) ?? after;
          const outcome = after
            ? await this.outcomeOf(after, { looked, isCommand: command && true }, context)
            : { effect: NO_EFFECT };
          return checkout?.holdsRemains
            ? this.leaveUnstored(
                checkout,
                outcome,
                "the call broke its worktree's repository. Its files were kept, and what is left of the repository stays",
                after?.fault,
              )
            : outcome;
        } catch (error) {
          if (!checkout) return rethrowAsCallFailure(error);
          after = undefined;
          return this.leaveUnstored(
            checkout,
            { effect: NO_EFFECT, saved: this.saved },
            "what the call left could not be stored, and stays",
            messageOf(error),
          );
        }
      },
    };
    return { workplace, onResult: (result, identity) => this.takeResult(result, identity, after, command) };
  }

  private get base(): string {
    const { repository } = this.run.checkouts.maker.snapshots;
    if (!this.reference.base)
      throw new RunFault("git", `a worktree needs a git repository with a commit, and ${repository.top} has none`);
    return this.reference.base;
  }

  /** Fails a call whose checkout holds work that is nowhere else, and gives that checkout up. */
  private leaveUnstored(checkout: WorktreeCheckout, outcome: CallOutcome, what: string, why: string = ""): CallOutcome {
    this.run.checkouts.abandon(checkout);
    this.checkout = undefined;
    return {
      ...outcome,
      saved: { worktree: this.reference.id, base: this.base, ...outcome.saved, unstored: checkout.dir },
      error: new CallFailure("git", `${what} in ${checkout.location ?? checkout.dir}: ${why}`),
    };
  }

  private async outcomeOf(
    after: CheckoutState,
    call: { looked: boolean; isCommand?: boolean },
    context: CallContext,
  ): Promise<CallOutcome> {
    const [{ base }, { id, isScratch }, { state, hasLostOutput, fault }] = [this, this.reference, after];
    const before = this.state ?? { tree: await this.run.checkouts.maker.snapshots.git.treeOf(base), commit: base };
    const changed = state.tree !== before.tree || state.commit !== before.commit;
    const worktree = id ?? `${context.runId}-a${context.index}`;
    return {
      effect: { kind: "worktree", worktree, base, state, changed, hasLostOutput, ...call },
      // The change of an isolated call becomes a branch, which later calls may look at.
      isWrite: changed && id === undefined,
      saved: isScratch ? undefined : { worktree, base, ...(await this.save(after, changed, context)) },
      ...(fault && {
        error: new CallFailure("git", `the call broke its worktree's repository, and its files were kept: ${fault}`),
      }),
    };
  }

  private async save(
    after: CheckoutState,
    changed: boolean,
    { runId, index, description }: CallContext,
  ): Promise<Pick<SavedWork, "changes" | "kept">> {
    const [{ checkouts, warn }, { base }, { label }] = [this.run, this, description];
    this.name ??= `a${index}`;
    const extras = Object.entries(after.kept).map(([what, commit]) => [
      changeBranch(runId, `${this.name}-${what}`),
      commit,
    ]);
    const kept = extras.length > 0 ? Object.fromEntries(extras) : undefined;
    if (after.hasLostOutput)
      warn(
        `"${label}" left ignored files that are past ${MAX_IGNORED_BYTES / MB} MB or ${MAX_IGNORED_FILES} files, and will not be kept: ${namesText(after.tooLarge)}`,
      );
    if (!changed) return { kept, changes: this.saved?.changes };
    const head = await commitOfState(checkouts.maker.snapshots.git, base, after.state, label);
    const branch = changeBranch(runId, this.name);
    return {
      kept,
      changes: head
        ? await saveChange(
            checkouts.maker.snapshots,
            { base, head, branch, previous: this.saved?.changes?.head },
            warn,
            tipsOf(after.state),
          )
        : undefined,
    };
  }

  /** `after` is absent where the result was reused, or the call never got here. */
  private takeResult(
    { effect, saved, details }: CallResult,
    { content }: CallIdentity,
    after: CheckoutState | undefined,
    command?: WorktreeCommand,
  ): void {
    const [{ checkouts, options }, { checkout }, { id, isScratch }] = [this.run, this, this.reference];
    let isCheckoutStale = false;
    if (effect.kind === "worktree") {
      const mayFillServices = command && !command.standsAlone && details?.exitCode !== undefined;
      isCheckoutStale =
        effect.hasLostOutput ||
        (mayFillServices && checkouts.maker.givesServices) ||
        canonicalJson(effect.state) !== canonicalJson(this.state);
      if (command && (effect.hasLostOutput || mayFillServices))
        this.rebuildCommands.push({ ...command, found: this.state, isForServices: !effect.hasLostOutput });
      this.state = effect.state;
      this.saved = saved;
      this.history = sha256(`${this.history} ${content} ${effect.state.tree}`);
    }
    if (!checkout || !(after || isCheckoutStale)) return;
    const forget = (): void => {
      this.checkout = undefined;
    };
    if (after && id && !isScratch)
      checkouts.release(checkout, options.concurrency, { onGone: forget, isDear: after.tooLarge.length > 0 });
    else {
      forget();
      checkouts.discard(checkout);
    }
  }
}
