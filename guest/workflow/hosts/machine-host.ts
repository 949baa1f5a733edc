import { localExecutor } from "../../executors/local.js";
import { CallFailure, type Question, RunFault } from "../../journal/index.js";
import { addToHostLedger } from "../../meter/index.js";
import { runProcess } from "../../process/index.js";
import { bundlePath, clip, type Json } from "../../support/index.js";
import { fileMemory } from "../memory/file-memory.js";
import { Declined, type PublisherReply, type PublisherRequest, type Remarks } from "./outgoing.js";
import type { AskingCall, RunHost } from "./run-host.js";

type Answer = Partial<Remarks> & { choice: string };

/** Returns the host of a run on the user's own machine. No daemon is needed: the engine holds its questions, and files hold the rest. */
export function machineHost(): RunHost {
  const waiting = new Map<number, (answer: Answer) => void>();

  async function ask(call: AskingCall, question: Question, timeoutMs?: number): Promise<Answer | undefined> {
    const { index, signal } = call;
    let timer: NodeJS.Timeout | undefined;
    const answer = await new Promise<Answer | undefined>((resolve, reject) => {
      signal.throwIfAborted();
      signal.addEventListener("abort", () => reject(signal.reason));
      if (timeoutMs) timer = setTimeout(resolve, timeoutMs, undefined);
      waiting.set(index, resolve);
      call.showQuestion(question);
    }).finally(() => {
      clearTimeout(timer);
      waiting.delete(index);
    });
    call.showOutcome(
      answer ? { answer: answer.choice, answeredBy: answer.by ?? "a person" } : { answer: question.default },
    );
    return answer;
  }

  async function publish(call: AskingCall, request: PublisherRequest, isAllowed: boolean): Promise<Json> {
    if (!isAllowed && request.route !== "subject")
      throw new RunFault(
        "not-allowed",
        `${request.route}() would write to this repository's remote: allow that with --allow-publish`,
      );
    let reply = await askPublisher(request, call.signal);
    // It asks again if the remote has changed what would be pushed while the person was reading.
    while ("question" in reply) {
      const { choice, by = "a person", words = "" } = (await ask(call, reply.question)) ?? {};
      if (choice !== reply.question.choices[0]) throw new Declined({ by, words });
      reply = await askPublisher({ ...request, approved: reply.question, approver: by }, call.signal);
    }
    if ("result" in reply) return reply.result;
    throw new CallFailure("refused", reply.error);
  }

  return {
    defaults: {},
    executor: localExecutor(),
    ledger: { add: ({ workflow }, { usage, model }) => void addToHostLedger({ workflow, model, usage }) },
    sandboxWorkspace: () => undefined,
    announce() {},
    watch: () => ({ take() {}, close: async () => {} }),
    memory: ({ stateRoot, repository, workflow }) => fileMemory(stateRoot, repository, workflow),
    ask: async (call, { key: _key, isRepeat: _isRepeat, timeoutMs, ...question }) =>
      (await ask(call, question, timeoutMs))?.choice,
    answer(index, choice, { by, words }) {
      waiting.get(index)?.({ choice, by, words });
      return waiting.delete(index);
    },
    genuineAnswers: async () => undefined,
    publisherHas: (bases) => bases,
    publish,
  };
}

async function askPublisher(request: PublisherRequest, signal: AbortSignal): Promise<PublisherReply> {
  const printed = { stdout: [] as Buffer[], stderr: [] as Buffer[] };
  const launch = { command: process.execPath, args: [bundlePath("../publisher.js")], stdin: JSON.stringify(request) };
  const { exitCode } = await runProcess(launch, {
    cwd: request.workspace,
    signal,
    onOutput: (stream, chunk) => void printed[stream].push(chunk),
  });
  signal.throwIfAborted();
  return exitCode === 0
    ? JSON.parse(Buffer.concat(printed.stdout).toString())
    : { error: `publishing failed: ${clip(Buffer.concat(printed.stderr).toString(), 2000)}` };
}
