import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { WorktreeContainers } from "../../executors/index.js";
import { localExecutor } from "../../executors/local.js";
import { CallFailure, type Question, type QuestionOutcome } from "../../journal/index.js";
import type { SandboxSettings } from "../../support/index.js";
import { currentPaths, isInside, type Json, sandboxVariables } from "../../support/index.js";
import type { RunOptions } from "../options.js";
import { DaemonClient, DaemonRefusal } from "./daemon-client.js";
import { machineHost } from "./machine-host.js";
import { ProgressReporter } from "./progress-reporter.js";
import type { AskingCall, GivenAnswer, RunHost } from "./run-host.js";

/** Returns the host of a run in a sandbox. In a job, the daemon holds the run's questions, memory and publications, out of every agent's reach. */
export function sandboxHost(sandbox: SandboxSettings): RunHost {
  const { id: sandboxId, jobId, gatewayUrl, source, noticesDir } = sandbox;
  const machine = machineHost();
  const daemon = new DaemonClient(sandbox);
  const outsideJobs: RunHost = {
    ...machine,
    sandboxId,
    jobId,
    isRehearsal: sandbox.isRehearsal,
    holdingFile: sandbox.holdingFile,
    servicesId: sandbox.servicesId,
    defaults: {
      permissions: sandbox.isContainer ? "full" : "read-only",
      allowShell: sandboxId !== undefined,
      allowFailures: sandbox.allowFailures,
      providers: sandbox.providers as RunOptions["providers"],
    },
    executor: localExecutor(sandbox),
    ledger: gatewayUrl ? daemon.ledger : machine.ledger,
    sandboxWorkspace(folder) {
      const { workspace: path, stateRoot } = currentPaths();
      return sandboxId && isInside(path, folder) ? { path, source, id: () => workspaceId(stateRoot) } : undefined;
    },
    announce(runDir) {
      if (noticesDir && dirname(runDir) === sandbox.runsDir && existsSync(noticesDir))
        writeFileSync(join(noticesDir, basename(runDir)), "");
    },
    publish: (call, request) => machine.publish(call, request, false),
  };
  if (!jobId || !gatewayUrl) return outsideJobs;
  const containers = containersOf(sandbox, daemon);
  return { ...outsideJobs, ...jobParts(daemon), containers, publisherHas: () => source?.known ?? [] };
}

function containersOf(sandbox: SandboxSettings, daemon: DaemonClient): WorktreeContainers | undefined {
  const { socketsDir, runsDir, gatewayUrl = "", token = "" } = sandbox;
  if (!socketsDir || !runsDir) return undefined;
  const own = new Set(Object.keys(sandboxVariables({ id: "-", noticesDir: "-", servicesId: "-" })));
  const isShared = ([name, value = ""]: [string, string | undefined]): boolean =>
    !own.has(name) && !/^HOSTNAME$|_proxy$/i.test(name) && !value.includes(gatewayUrl) && !value.includes(token);
  return {
    socketsDir,
    runsDir,
    variables: () => Object.fromEntries(Object.entries(process.env).filter(isShared)),
    hold: (runId, wanted, listening) => daemon.ask("worktree", { runId }, wanted, listening),
    remove: (runId, key) => daemon.ask("worktree-removal", { runId }, { key }),
  };
}

function jobParts(daemon: DaemonClient): Pick<RunHost, "watch" | "memory" | "ask" | "genuineAnswers" | "publish"> {
  /** The call reads as waiting while the daemon puts a question to a person on its behalf. */
  const askFor = (
    { runId, index, signal, showQuestion, showOutcome }: AskingCall,
    route: string,
    input: object,
    files?: string[],
  ): Promise<Json> =>
    daemon
      .ask<Json, Question | QuestionOutcome>(route, { runId, call: index }, input, {
        signal,
        files,
        onNews: (news) => ("choices" in news ? showQuestion(news) : showOutcome(news)),
      })
      .catch((error) =>
        Promise.reject(error instanceof DaemonRefusal ? new CallFailure("refused", error.message) : error),
      );
  return {
    watch: () => new ProgressReporter(daemon),
    memory: ({ runId }) => ({
      read: async (chain, key) =>
        (await daemon.ask<string | null>("state-read", { runId }, { chain, key })) ?? undefined,
      commit: (commit) => daemon.ask("state-commit", { runId }, commit),
      answers: (call) => daemon.ask("cache-read", { runId }, { call }),
      keepAnswer: (call, answer) => daemon.ask("cache-write", { runId }, { call, answer }),
      // The claim lasts for as long as the request does.
      claim: (call, signal) =>
        new Promise((resolve, reject) => {
          const holding = new AbortController();
          const release = (): void => holding.abort();
          signal.throwIfAborted();
          signal.addEventListener("abort", release, { signal: holding.signal });
          daemon
            .ask("cache-claim", { runId }, { call }, { signal: holding.signal, onNews: () => resolve(release) })
            .catch(reject);
        }),
    }),
    ask: async (call, { isRepeat: takesUp, ...question }) =>
      ((await askFor(call, "question", { ...question, takesUp })) as string | null) ?? undefined,
    genuineAnswers: (runId, question) => daemon.ask<GivenAnswer[]>("answers", { runId }, question),
    publish: (call, { route, input, files }) => askFor(call, route, input, files),
  };
}

function workspaceId(stateRoot: string): string {
  const file = join(stateRoot, "workspace-id");
  if (!existsSync(file)) writeFileSync(file, randomUUID());
  return readFileSync(file, "utf8");
}
