import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { type Client, isGrpcServiceError, WithStartWorkflowOperation } from "@temporalio/client";
import {
  type CallInput,
  type CallOutput,
  type Parcel,
  type Progress,
  REPORT_SIGNAL,
  type Report,
  RUN_WORKFLOW,
  START_UPDATE,
} from "./protocol.js";

const MAX_BATCH = 32;
const REPORT_MS = 1000;
const SIGN_OF_LIFE_MS = 3_600_000;
const RETRY_MS = 500;
// gRPC's CANCELLED, UNKNOWN, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED, ABORTED, INTERNAL and UNAVAILABLE.
const PASSING = [1, 2, 4, 8, 10, 13, 14];

function isPassing(error: unknown): boolean {
  if (isGrpcServiceError(error)) return PASSING.includes(error.code);
  return error instanceof Error && isPassing(error.cause);
}

/** A caller's line to its run's workflow. It waits out a server that is away, since calls go on meanwhile. */
export class RunLink {
  readonly workflowId: string;
  private readonly closing = new AbortController();
  private readonly waiting: { call: CallInput; settle(started: Promise<void>): void }[] = [];
  private readonly timer = setInterval(() => void this.reportIfNew(), REPORT_MS).unref();
  private ended: string[] = [];
  private sending = false;
  private asked = false;
  private reported = { text: "", at: 0 };

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
    private readonly run: { id: string; progress(): Progress; warn(message: string): void },
  ) {
    setMaxListeners(0, this.closing.signal);
    // People choose run ids, and two of them may choose the same.
    this.workflowId = `agent-compose/${run.id}/${randomUUID().slice(0, 8)}`;
  }

  /** Resolves when the call's workflow exists. */
  start(call: CallInput): Promise<void> {
    return new Promise((settle) => {
      this.waiting.push({ call, settle });
      if (!this.sending) void this.sendWaiting();
    });
  }

  async result(id: string): Promise<Parcel<CallOutput>> {
    try {
      return await this.persist(() => this.client.workflow.getHandle(id).result());
    } finally {
      if (!this.closing.signal.aborted) this.ended.push(id);
    }
  }

  async cancel(id: string): Promise<void> {
    await this.persist(() => this.client.workflow.getHandle(id).cancel());
  }

  /** Tells the workflow that the run is over, on which it cancels whatever is left. */
  async close(status: string, waitMs: number): Promise<void> {
    clearInterval(this.timer);
    this.closing.abort();
    if (!this.asked) return;
    const report = { progress: { ...this.run.progress(), status }, ended: this.ended, last: true };
    await this.client.withDeadline(Date.now() + waitMs, () => this.report(report));
  }

  /** One update at a time, since Temporal allows a workflow few at once. */
  private async sendWaiting(): Promise<void> {
    this.sending = true;
    this.asked = true;
    while (this.waiting.length > 0) {
      const batch = this.waiting.splice(0, MAX_BATCH);
      const started = this.persist(() => this.update(batch.map(({ call }) => call)));
      for (const { settle } of batch) settle(started);
      await started.catch(() => undefined); // Each call of the batch reports it.
    }
    this.sending = false;
  }

  private update(calls: CallInput[]): Promise<void> {
    const { workflowId, taskQueue } = this;
    const options = { workflowId, taskQueue, workflowIdConflictPolicy: "USE_EXISTING" } as const;
    const startWorkflowOperation = new WithStartWorkflowOperation(RUN_WORKFLOW, options);
    return this.client.workflow.executeUpdateWithStart(START_UPDATE, { args: [calls], startWorkflowOperation });
  }

  private report(report: Report): Promise<void> {
    return this.client.workflow.getHandle(this.workflowId).signal(REPORT_SIGNAL, report);
  }

  private async reportIfNew(): Promise<void> {
    const progress = this.run.progress();
    const text = JSON.stringify(progress);
    const isNew =
      this.ended.length > 0 || text !== this.reported.text || Date.now() - this.reported.at > SIGN_OF_LIFE_MS;
    if (!this.asked || !isNew) return;
    const ended = this.ended.splice(0);
    this.reported = { text, at: Date.now() };
    // It is only for show, and the next one makes up for it.
    await this.report({ progress, ended }).catch(() => this.ended.push(...ended));
  }

  private async persist<T>(request: () => Promise<T>): Promise<T> {
    const { signal } = this.closing;
    for (;;) {
      try {
        return await this.client.withAbortSignal(signal, request);
      } catch (error) {
        if (signal.aborted || !isPassing(error)) throw error;
        this.run.warn("Temporal does not answer: waiting for it");
        await sleep(RETRY_MS, undefined, { signal });
      }
    }
  }
}
