import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import {
  ApplicationFailure,
  CancelledFailure,
  Client,
  Connection,
  TerminatedFailure,
  WorkflowFailedError,
} from "@temporalio/client";
import * as z from "zod";
import { type CheckoutState, type Snapshots, type StoreFiles, tipsOf, type WorktreeSpec } from "../../code/index.js";
import type { RunHeader } from "../../journal/events.js";
import { RunFault } from "../../journal/faults.js";
import { countByStatus, type RunState, spentBy } from "../../journal/fold.js";
import { codeState, costText, objectName } from "../../journal/index.js";
import type { CommandOutcome } from "../../process/index.js";
import type { AgentRequest, Attempt, AttemptHooks } from "../../providers/provider.js";
import { messageOf, UserError } from "../../support/errors.js";
import { EXIT } from "../../support/index.js";
import { clip, oneLine } from "../../support/text.js";
import type { CommandRequest, Executed, Executor } from "../executor.js";
import type { RemoteCall, RemoteWork } from "./protocol.js";
import { type CallInput, type CallOutput, type Progress, REFUSAL } from "./protocol.js";
import { RunLink } from "./run-link.js";
import { type SentWorkspace, SentWorkspaces } from "./sent-workspaces.js";
import type { TemporalOptions } from "./settings.js";
import { connectWith, settingsOf, type TemporalSettings } from "./settings.js";
import { SharedStore, spentOn } from "./shared-store.js";
import { upgradeOutput } from "./upgrade.js";
import { unveiled } from "./veil.js";

/** How long a run that is ending waits for Temporal. The cancellation itself is durable. */
const WIND_DOWN_MS = 10_000;

interface Caller {
  header: RunHeader;
  options: { temporal?: TemporalOptions };
  /** Absent outside git. */
  snapshots?: Snapshots;
  prefix: string;
  warn(message: string): void;
}

interface Session {
  client: Client;
  link: RunLink;
  store: SharedStore;
  workspaces: SentWorkspaces;
}

/** Runs each attempt as a workflow on Temporal. It connects when the first is needed: a full reuse needs no server. */
export class TemporalExecutor implements Executor {
  readonly isRemote = true;
  private readonly settings: TemporalSettings;
  private session?: Promise<Session>;

  constructor(
    private readonly context: Caller,
    private readonly state: RunState,
  ) {
    this.settings = settingsOf(context.options.temporal);
  }

  async runAgent(request: AgentRequest, hooks: AttemptHooks, worktree?: WorktreeSpec): Promise<Executed<Attempt>> {
    if (request.permissions !== "read-only" && !worktree) {
      throw new RunFault(
        "usage",
        'workers share no workspace, so a call that may write needs isolation: "worktree", or a worktree()',
      );
    }
    const attempt = await this.send<Attempt>({ request }, request, hooks, worktree);
    return attempt.failure ? attempt : { ...attempt, text: unveiled(attempt.text, request) };
  }

  runCommand(request: CommandRequest, hooks: AttemptHooks, worktree?: WorktreeSpec): Promise<Executed<CommandOutcome>> {
    return this.send({ commandRequest: request }, request, hooks, worktree);
  }

  lacksProgram(): boolean {
    return false;
  }

  async unknownModels(): Promise<never[]> {
    return [];
  }

  private async send<Result extends CallOutput["result"]>(
    work: RemoteWork,
    { ticket, label = "" }: Pick<AgentRequest, "ticket" | "label">,
    hooks: AttemptHooks,
    worktree: WorktreeSpec | undefined,
  ): Promise<Executed<Result>> {
    this.session ??= this.open();
    const { link, store, workspaces } = await this.session;
    const { header, options, snapshots } = this.context;
    const workspace = await workspaces.for(worktree?.base);
    const objects = worktree && (await this.objectsFor(worktree, workspace));
    const remote: RemoteCall = { ...work, agent: options.temporal?.agent, worktree, objects };
    const call: CallInput = {
      id: `agent-compose/${header.firstRunId}/${ticket}`,
      label: clip(oneLine(label), 100).replace(/[\\`*_[\]<>&]/g, "\\$&"), // Temporal's page reads it as Markdown.
      heartbeatMs: this.settings.heartbeatMs,
      workspace: workspace.name,
      order: await store.wrap(remote),
    };
    let output: CallOutput;
    try {
      output = await upgradeOutput(
        await store.unwrap(await outcomeOf(link, call, hooks.signal)),
        remote,
        snapshots?.git,
      );
    } catch (error) {
      const { usage, model } = await spentOn(call.id, store);
      if (usage) hooks.onUsage(usage, model);
      hooks.signal.throwIfAborted();
      return lostAttempt(error) as Result;
    }

    if (output.worker) hooks.onActivity({ kind: "notice", text: `ran on the worker ${output.worker}` });
    output.activity.forEach(hooks.onActivity);
    if (output.usage) hooks.onUsage(output.usage, output.model);
    return { ...(output.result as Result), checkout: worktree && (await this.importCheckout(output)) };
  }

  async close(status: string): Promise<void> {
    const session = await this.session?.catch(() => undefined);
    await session?.link.close(status, WIND_DOWN_MS).catch((error) => {
      this.context.warn(`Temporal was not told that the run has ended, so calls may go on there: ${messageOf(error)}`);
    });
    await session?.client.connection.close();
  }

  private async open(): Promise<Session> {
    const { header, warn } = this.context;
    const { namespace, taskQueue } = this.settings;
    const store = new SharedStore(this.settings.store);
    if (!header.code?.commit) warn(`${header.workspace} has no git commit, so workers get an empty workspace`);
    const workspaces = new SentWorkspaces(this.context, store);
    await workspaces.for(); // The run's own commit goes first, so that each base with the same submodules leans on it.
    const connection = await connectWith(this.settings, (options) => Connection.connect(options));
    const client = new Client({ connection, namespace });
    try {
      const { pollers } = await client.workflowService.describeTaskQueue({ namespace, taskQueue: { name: taskQueue } });
      if (pollers.length === 0)
        warn(`no worker takes calls from the queue ${taskQueue} yet: start "agent-compose worker"`);
    } catch (error) {
      await connection.close();
      throw new UserError(`Temporal refuses the namespace ${namespace}: ${messageOf(error)}`, EXIT.failed);
    }
    const link = new RunLink(client, taskQueue, { id: header.runId, warn, progress: () => progressOf(this.state) });
    return { client, link, store, workspaces };
  }

  private async objectsFor(
    { base, state, rebuildCommands }: WorktreeSpec,
    { commit: pinned }: SentWorkspace,
  ): Promise<StoreFiles | undefined> {
    const { snapshots } = this.context;
    if (!snapshots || !pinned || (!state && base === pinned)) return undefined;
    return snapshots.store.exportFor(
      snapshots.git,
      [base, ...[state, ...rebuildCommands.map(({ found }) => found)].flatMap((one) => (one ? tipsOf(one) : []))],
      [pinned, await snapshots.git.treeOf(pinned)],
    );
  }

  private async importCheckout({ checkout, objects = {} }: CallOutput): Promise<CheckoutState | undefined> {
    const { git, store } = this.context.snapshots as Snapshots;
    await store.import(git, objects);
    if (!checkout) return undefined;
    return {
      ...checkout,
      state: codeState.parse(checkout.state),
      kept: z.record(z.string(), objectName).parse(checkout.kept),
    };
  }
}

function progressOf(run: RunState): Progress {
  return {
    status: run.status,
    phase: run.phase,
    counts: countByStatus(run),
    failedCount: run.failedCount,
    tokens: spentBy(run),
    cost: costText(run.usage),
  };
}

/** When `signal` aborts, it cancels the call and waits a while to hear that its agent has ended. */
async function outcomeOf(link: RunLink, call: CallInput, signal: AbortSignal): ReturnType<RunLink["result"]> {
  signal.throwIfAborted();
  const settled = new AbortController();
  const started = link.start(call);
  const windDown = async (): Promise<never> => {
    await once(signal, "abort", { signal: settled.signal });
    started.then(() => link.cancel(call.id)).catch(() => undefined); // The run's workflow cancels what is left.
    await sleep(WIND_DOWN_MS, undefined, { signal: settled.signal });
    throw signal.reason;
  };
  return Promise.race([started.then(() => link.result(call.id)), windDown()]).finally(() => settled.abort());
}

/** A call that lost its workers has failed. Anything else that went wrong would go wrong for the next call too. */
function lostAttempt(error: unknown): Attempt {
  if (error instanceof UserError) throw error;
  const causes: unknown[] = [];
  for (let cause = error; cause instanceof Error; cause = cause.cause) causes.push(cause);
  const why = messageOf(causes.at(-1) ?? error);
  if (causes.some((cause) => cause instanceof CancelledFailure || cause instanceof TerminatedFailure)) {
    throw new RunFault("cancelled", "the run, or one of its calls, was cancelled in Temporal");
  }
  const refused = causes.some((cause) => cause instanceof ApplicationFailure && cause.type === REFUSAL);
  if (refused || !(error instanceof WorkflowFailedError)) throw new RunFault("temporal", why);
  return { failure: { code: "crash", message: `no worker could finish the call: ${why}` } };
}
