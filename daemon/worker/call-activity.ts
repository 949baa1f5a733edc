import { ApplicationFailure, Context } from "@temporalio/activity";
import type {
  CallInput,
  CallOutput,
  Parcel,
  PinnedWorkspace,
  Profiles,
  RemoteCall,
  SharedStore,
} from "../../guest/executors/temporal/index.js";
import { REFUSAL, type Spent, spentName, spentOn, upgradeCall } from "../../guest/executors/temporal/index.js";
import { addUsage } from "../../guest/journal/index.js";
import { loadPricer, pricerOf } from "../../guest/meter/index.js";
import { messageOf, sha256, UserError } from "../../guest/support/index.js";
import type { WorkerSandboxes } from "./worker-sandboxes.js";

/** A cancellation reaches a worker only in the answer to a heartbeat, and each one costs the server a write. */
const MOST_HEARTBEAT_MS = 5000;

export interface WorkerParts {
  name: string;
  store: SharedStore;
  sandboxes: WorkerSandboxes;
  profiles: Profiles;
}

export async function runCall(call: CallInput, parts: WorkerParts): Promise<Parcel<CallOutput>> {
  const context = Context.current();
  const { store } = parts;
  const beat = setInterval(() => context.heartbeat(), Math.min(call.heartbeatMs / 8, MOST_HEARTBEAT_MS));
  try {
    // An answer is stored before Temporal hears of it, so that one which was paid for is found if that word is lost.
    const name = sha256(`output of ${call.id}`);
    const paid = await store.find(name);
    if (paid) return { stored: name };
    const { pinned } = JSON.parse((await store.get(call.workspace)).toString());
    // It begins with what workers that were lost have spent on this attempt.
    let spent = await spentOn(call.id, store);
    let noted: Promise<unknown> = Promise.resolve();
    const onSpent = ({ usage, model }: Spent): void => {
      spent = { usage: addUsage(spent.usage, usage), model };
      // The output has it too, so a write that fails costs only the count of an attempt that is lost.
      noted = noted
        .then(() => store.put(Buffer.from(JSON.stringify(spent)), spentName(call.id)))
        .catch(() => undefined);
    };
    const order = upgradeCall(await store.unwrap(call.order));
    const output = await answer(order, pinned, parts, context.cancellationSignal, onSpent).finally(() => noted);
    if (output.result.failure) context.cancellationSignal.throwIfAborted();
    return await store.wrap({ ...output, ...spent, worker: parts.name }, output.result.failure ? undefined : name);
  } catch (error) {
    context.cancellationSignal.throwIfAborted();
    throw error instanceof UserError
      ? ApplicationFailure.nonRetryable(`${parts.name}: ${error.message}`, REFUSAL)
      : error;
  } finally {
    clearInterval(beat);
  }
}

async function answer(
  order: RemoteCall,
  pinned: PinnedWorkspace | null,
  { store, sandboxes, profiles }: WorkerParts,
  signal: AbortSignal,
  onSpent: (spent: Spent) => void,
): Promise<CallOutput> {
  if (!("request" in order)) return sandboxes.run(order, pinned, store, signal, onSpent);
  const { prompt, schema, role, timeoutMs, provider } = order.request;
  const name = [role, order.agent].find((one) => one !== undefined && Object.hasOwn(profiles, one));
  const profile = name === undefined || provider === "mock" ? undefined : profiles[name];
  if (!profile) return sandboxes.run(order, pinned, store, signal, onSpent);
  const limit = timeoutMs ? AbortSignal.timeout(timeoutMs) : undefined;
  try {
    const { text, usage } = await profile({
      prompt,
      schema,
      signal: limit ? AbortSignal.any([signal, limit]) : signal,
    });
    const { model, billing } = order.request;
    const price = model ? await loadPricer(billing?.prices) : pricerOf();
    const priced = usage && (usage.costUsd ? usage : price(usage, [model]));
    return { result: { text }, usage: priced && { ...priced, selfReported: true }, activity: [] };
  } catch (error) {
    const code = limit?.aborted ? "timeout" : "crash";
    return { result: { failure: { code, message: `the profile ${name} failed: ${messageOf(error)}` } }, activity: [] };
  }
}
